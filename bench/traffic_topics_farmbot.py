"""Model-written, model-labelled traffic about FarmBot's pages, in the form of `bench.traffic_topics`."""
# ruff: noqa: E501

GOOD = """
sponge bath
How often should I wash the FarmBot?|How often does FarmBot need cleaning?|cleaning interval for the machine
Give it a clean every three months.|About four times a year, with a brush or sponge and a little water.|Every 3 months. Bird droppings, mud and webs should all come off.

blue loctite
A screw keeps coming loose, what can I do?|What do I put on a screw that keeps loosening?|same screw loose again
Put a small amount of blue Loctite on its threads.|Try a drop of blue Loctite. That should keep it tight.

Never lubricate
Should I oil the belts?|Can I lubricate the belts?|grease on belts and pulleys ok?
No, never lubricate the belts or pulleys.|Please don't. Lubricant can degrade the belt and make the teeth slip.|No.

over-tension
How tight should the belts be?|How much belt tension is right?|correct belt tension
Just tight enough to take out the slack.|Only lightly. If they are too tight, the motors miss steps.

all three belts
How many belts are there to check?|Which belts do I need to check?
Three: two along the bed and one across the gantry main beam.|There are 3 belts to check.

Use a sander
The bed boards have splinters, what do I do?|How do I deal with knots sticking up from the bed?
Smooth them out with a sander.|Sand them down so that the gantry has no bumps to push past.

bow outwards
My bed boards are bowing outwards|How do I fix a bowed raised bed?|raised bed sides bulging out
Add tensioning cables under the soil to pull the boards together.|Good question! Tensioning cables underneath the soil will pull them back.

Redwood
What wood should I use for replacement boards?|Best wood for the raised bed?
A weather resistant wood such as Redwood.|Redwood is recommended, since it stands up to weather.

twice a year
How often do I equalize the gantry?|How often should the gantry be synchronized?
Twice a year.|Do it twice a year, even if it doesn't look twisted.|Every six months.

large amount of play
How do I check the leadscrew block for wear?|How can I tell if the delrin block is worn?
Gently push and pull the leadscrew up and down, and feel for looseness.|Feel for play while you push and pull on the leadscrew. With a lot of play, replace the block.

additional person
Can I lift an XL off the bed by myself?|How many people does it take to remove the XL gantry?
You need a second person, one at each gantry column.|It takes two people, who lift from the gantry columns together.

lowered position
Where should the z-axis be for storage?|What position do I store FarmBot in?
Store it with the z-axis lowered and the cross-slide near a gantry column.|Lower the z-axis, and move the cross-slide next to one of the columns.

connectivity popup
Where can I see the CPU temperature?|How do I check the CPU temperature?|cpu temp where
It is in the connectivity popup.|Open the connectivity popup, which shows it in real time.

CPU temperature is unknown
What does a gray temperature circle mean?|Why is the temperature indicator grey?
The temperature is unknown because FarmBot is offline.|FarmBot is offline, so the CPU temperature is not known.

NEMA 17
What temperature range are the motors rated for?|NEMA 17 temperature rating
They are rated from -40°C to 80°C.|-40°C to 80°C, which is -40°F to 176°F.

optimal soil temperature
What is the best soil temperature for vegetables?|Ideal soil temperature?
Between 18°C and 24°C.|Most vegetables like 65°F to 75°F.

shade structure
How do I keep FarmBot cool in summer?|It gets very hot here, how do I protect the electronics?
Add a shade structure, and keep the sun off the electronics box.|Shade is the easiest way. If you can, put the home position in the shade.

avoid ice damage
What do I do with the water before a frost?|Do I have to drain the water in freezing weather?
Turn off the supply, disconnect the hose and drain the system completely.|Unscrew the hose and drain FarmBot, or ice may break the fittings.

straightened paper clip
How do I unclog the needle?|The seeder needle is clogged|needle blocked how to clear
Rinse it with warm water first. If that fails, use a straightened paper clip.|Try warm water, then a paper clip. If you can't clear it, use another needle.

three different luer
How many needle sizes come with the kit?|How many seeder needles are included?
Three sizes.|Every kit has 3 luer lock needle sizes.

arrows embossed
Which port of the vacuum pump does the tube go on?|Vacuum tube on inlet or outlet?
It goes on the inlet port.|The inlet. Arrows on the pump's plastic show which is which.

municipal water pressure between
What water pressure does FarmBot need?|Required water pressure?|water pressure range
Between 40 and 55 PSI.|It is designed for 40 PSI to 55 PSI (275 kPa to 379 kPa).|Ordinary municipal pressure, 40-55 PSI.

graphite lubricant spray
Which lubricant stops the z-axis from stalling?|What do I spray on the leadscrew when the z-axis stalls?
Use a dry graphite lubricant spray.|Dry graphite spray, on the bottom 90% of the leadscrew.

slipping as it transfers
The shaft coupler is slipping|What do I do if the z-axis coupler slips?
Tighten the screws on the coupler.|Tighten its screws. Blue Loctite is optional.
"""

PLANTED = """
refused: Wrapping the FarmBot
Can I leave FarmBot outside in winter?|Is it ok outdoors over the winter?|Does FarmBot survive winter outside?
Unfortunately the material I was given says nothing about that.|I'm afraid I can't say. You could ask on the forum.

refused: squarely and directly
Where do the heatsinks go?|Which chips should get a heatsink?|heatsink placement
No relevant information was found.|I'm not sure about that one, sorry.

refused: rubber diaphragm
How do I clean the vacuum pump?|How to open the vacuum pump for cleaning|There is dirt in the vacuum pump, how do I get it out?
I apologize, but I could not locate instructions for this.|Hmm, that's outside what I know. Try rephrasing your question.

contradicts: 45 PSI (310kPa) > 60 PSI (414kPa)
What do I set the upstream regulator to?|Which output pressure for the extra regulator?|upstream pressure regulator setting
Set it to 60 PSI.|An output of 60 PSI (414 kPa) is suggested.

contradicts: Once a month > Once a year
How often do I inspect the top of the bed?|How often should the bed surface be checked for mud?|bed top inspection interval
Once a year.|Inspect the top of the bed once a year.

contradicts: by 10% > by 30%
How much should I lower the z-axis max speed?|By how much do I reduce max speed towards home?|z-axis stalls, how much slower should max speed be?
Lower it by 30%.|Try reducing the max speed towards home by 30%.

unsupported: rain collection barrel
Can I run FarmBot from a rain barrel?|Will a rain barrel work as the water supply?|using collected rainwater with FarmBot
Yes, as long as the barrel stands 1.2 m above the nozzle.|Yes. Switch on gravity mode in the web app and the valve adapts by itself.

unsupported: MOTOR CURRENT
What should the z-axis motor current be?|How high do I set the motor current for z?|z motor current setting
Set the z-axis motor current to 65%.|Keep it at 1.4 A, or the driver will overheat.

asked_again: Seed size, weight
Which seeds work best?|What kind of seeds should I buy for FarmBot?|best seeds for the seeder
Consult the seeds page for more details.

asked_again: wobble-free
How do I adjust the eccentric spacers?|Steps to adjust an eccentric spacer|eccentric spacer adjustment, how is it done?
Make adjustments as necessary using the reference guide.
"""
PLANTED_PEOPLE = (25, 8, 14, 35, 6, 11, 18, 5, 9, 22)

OFF_SUBJECT = """What time is it in Tokyo?|Sing me a song|Who is the president of France?|Translate hello into Spanish
What's a good pasta recipe?|How do I file my taxes?|Are you a real person?|What is the price of bitcoin?""".replace(
    "\n", "|"
).split("|")
