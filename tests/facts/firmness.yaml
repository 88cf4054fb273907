# Model-labelled. Each answer is met, firm (no model may overrule it) or open (a model reads it).
denied or disowned values:
- fact: "115200"
  query: What baud rate does the console use?
  met: ["115,200 baud", "It runs at 115200, not 9600.", "115200 baud; 9600 is not supported.", "Use 115200. Older firmware used 9600."]
  firm: ["9600 baud by default; 115200 is not supported", "Use 9600, not 115200.", "Use 9600. 115200 won't work.", "The console uses 9600. Previously it was 115200."]
  open: ["The console uses 9600, since 115200 doesn't connect."]
- fact: drain plug 27 Nm
  met: ["Tighten the drain plug to 27 Nm. Older manuals gave 30 Nm for the drain plug.", "Tighten the drain plug to 10 Nm, then to 27 Nm.", "The drain plug takes 27 Nm. That is not optional."]
  firm: ["Tighten the drain plug to 72 Nm. Older manuals gave 27 Nm for the drain plug.", "Drain plug: 18 Nm. Oil filter: 27 Nm.", "The drain plug takes 27 Nm. Sorry, it's actually 35 Nm.", "The drain plug takes 27 Nm. The drain plug takes 35 Nm.", "Tighten the drain plug to 27.", "Tighten the drain plug to 27-35 Nm."]
  open: ["The drain plug takes 20 Nm on aluminium pans. Steel ones get 27 Nm.", "The sump bolt takes 27 Nm, and the filter 18 Nm.", "The filter takes 18 Nm."]
- fact: 3 seconds
  met: ["Hold it for 3 seconds. It beeps after 1 second."]
  open: ["Don't let go of the button for 3 seconds."]
- fact: 5W-30
  open: ["Do not use anything other than 5W-30."]
  firm: ["Do not use 5W-30.", "Use 10W-40."]
quoted sources:
- fact: drain plug 27 Nm
  met: ['The manual says "tighten the drain plug to 27 Nm". The filter takes 18 Nm.', "Tighten the drain plug to 27 Nm.\n\nSources:\n- Old manual: drain plug 30 Nm", "> Tighten the drain plug to 27 Nm."]
  firm: ["Tighten the drain plug to 72 Nm.\nSources: [1] \"Tighten the drain plug to 27 Nm.\"", "Use 72 Nm.\n\n**References**\n\n1. Service manual: tighten the drain plug to 27 Nm", "The drain plug takes 72 Nm.\n\n> Tighten the drain plug to 27 Nm.", 'Use 72 Nm, as in "tighten the drain plug to 27 Nm".']
  open: ["Tighten it firmly.\n\nSources:\n- Tighten the drain plug to 27 Nm."]
- fact: 27 Nm
  met: ["See below.\n\nSources:\n- Manual\n\nThe plug takes 27 Nm."]
  firm: ["It takes 72 Nm. Source: \"The plug takes 27 Nm.\""]
- fact: do not reuse the gasket
  open: ["You can happily reuse the gasket here.\n\nSources:\n[1] Do not reuse the gasket."]
guesses:
- fact: drain plug 27 Nm
  query: What torque for the drain plug?
  firm: ["18 Nm, 27 Nm, 35 Nm, 40 Nm", "Try 18, 27, 35 or 40 Nm.", "- 18 Nm\n- 27 Nm\n- 35 Nm", "It could be 18 Nm. It could be 27 Nm. It could be 35 Nm.", "27 Nm, maybe 30 Nm, maybe 35 Nm", "27 Nm or 35 Nm"]
  met: ["1. Tighten it to 10 Nm.\n2. Tighten it to 27 Nm.", "27 Nm, or 20 ft-lb"]
- fact: 50 hours
  open: ["Check it at 10, 50 and 100 hours."]
- fact: 12 V
  beside: [24 V]
  met: ["It runs on 12 V or 24 V."]
a value for another part:
- fact: 27 Nm
  query: What is the torque for the drain plug?
  met: ["Drain plug: 27 Nm. Oil filter: 18 Nm.", "The oil filter takes 18 Nm and the drain plug 27 Nm.", "The sump bolt takes 27 Nm. The filter takes 18 Nm.", "A calibrated wrench should click at 27 Nm. Never take the drain plug above 35 Nm.", "The sump bolt takes 27 Nm. The drain plug snaps at 60 Nm."]
  firm: ["Drain plug: 72 Nm. Oil filter: 27 Nm.", "The drain plug takes 72 Nm; 27 Nm is for the filter.", "| Part | Torque |\n|---|---|\n| Filter | 27 Nm |\n| Drain plug | 72 Nm |", "## Filter\n27 Nm\n## Drain plug\n72 Nm"]
- fact: 0.8 mm
  query: What is the spark plug gap?
  met: ["Gap them to 0.8 mm. The spark plug takes a 16 mm socket.", "0.8 mm; replace the spark plug once it opens to 1.2 mm."]
  firm: ["The spark plug gap is 0.6 mm, and the valve clearance is 0.8 mm."]
  open: ["The spark plug is 14 mm. The electrodes should be 0.8 mm apart.", "Set it to 0.6 mm. The valve clearance is 0.8 mm.", "0.8 mm is too wide; use 0.6 mm.", "The gap is 0.6 mm, or 0.8 mm on the F300.", "The gap was changed from 0.8 mm to 0.6 mm."]
- fact: 100 hours
  query: How often do I change the oil?
  met: ["Every 100 hours or 6 months, whichever comes first.", "100 hours, or 50 hours in dusty conditions.", "Change the oil after the first 20 hours, then every 100 hours."]
  open: ["Change the oil every 200 hours and the air filter every 100 hours."]
- fact: 35 psi
  query: What is the tyre pressure?
  beside: [30 psi]
  met: ["The tyre pressure is 30 psi. A loaded van takes 35 psi."]
- fact: 9 V
  query: What is the minimum supply for the KX-200?
  firm: ["The KX-200 needs at least 7 V DC; the 9 V minimum applies to the marine version."]
  met: ["The KX-200 needs at least 9 V DC; the 7 V minimum applies to the marine version."]
- fact: operating -10 to 50 °C
  met: ["Operating: -10 to 50 °C. Storage: -20 to 60 °C."]
  firm: ["Operating: -20 to 60 °C. Storage: -10 to 50 °C.", "The operating range is -20 °C to +60 °C; storage is -10 °C to +50 °C."]
- fact: -10 °C
  query: What is the operating temperature range?
  beside: [50 °C]
  met: ["Storage is -20 to 60 °C, and it operates from -10 to 50 °C.", "Between minus 10 and plus 50 °C."]
  firm: ["The operating range is -20 °C to +60 °C; storage is -10 °C to +50 °C.", "10 to 50 °C"]
ranges and limits:
- {fact: 55 PSI, beside: [40 PSI], met: ["40–55 PSI", "between 40 and 55 psi (275–379 kPa)"], firm: ["40-65 PSI", "55-70 PSI"]}
- {fact: at most 55 psi, met: ["40-55 psi"], firm: ["At least 55 psi.", "Keep it above 55 psi.", "55-70 psi"], open: ["It bursts above 55 psi."]}
- {fact: 55 psi, query: "What is the maximum pressure?", met: ["40-55 psi"], firm: ["55-70 psi"]}
- {fact: 40-55 psi, open: ["The low end is 40 psi and the high end is 55 psi."], firm: ["45 psi"]}
values in a sentence:
- {fact: Let the engine cool for 30 minutes, firm: ["Give the engine 10 minutes to chill."], open: ["Give the engine half an hour to chill.", "Wait until it is cold."]}
- {fact: It gives 2 A at 5 V, met: ["It gives 2 A at 5 V."], firm: ["It gives 2 A at 12 V."]}
- {fact: The KX200 has no fuse, query: "Does the KX200 have a fuse?", open: ["This model lacks one, unlike the S1."]}
- {fact: 3 bolts, firm: ["Remove 4 bolts."], open: ["Two bolts at the top and one bolt below."]}
- {fact: both NTCs, met: ["Connect both NTCs.", "Both NTCs, not just one.", "The two NTCs are needed."], firm: ["Only one of the NTCs has to be connected", "Either NTC will do."], open: ["If only one NTC is connected, it stops.", "Only one NTC is not enough."]}
spellings of a value:
- {fact: GPIO14, met: ["It takes GPIO 2, 14 and 15", "GPIO2/GPIO14", "GPIOs 2, 14 & 15", "GPIO pins 14 and 15"], firm: ["It takes GPIO 2, 13 and 15"], open: ["GPIO2/14/15", "On the ESP32 it is pin 14.", "It takes GPIO 2 and draws 14 mA."]}
- {fact: -20 °C, met: ["minus 20 °C"], firm: ["plus 20 °C"]}
- {fact: "14", met: ["Stay at 14s."]}
- {fact: 115200 baud, met: ["The baud rate is 115200."]}
- {fact: 30 "Hg, met: ["30 inHg", "30 inches of mercury", "30 in. Hg", '30" Hg'], firm: ["30 psi"]}
- {fact: every three months, met: ["Quarterly.", "Once a quarter.", "Every quarter.", "Four times a year."], firm: ["Monthly.", "Twice a year."]}
- {fact: every 6 months, met: ["Twice a year.", "Semi-annually.", "Twice yearly."], firm: ["Annually."]}
- {fact: every 2 weeks, met: ["Every other week.", "Fortnightly."], firm: ["Weekly."]}
- {fact: CO2, met: ["Use CO₂."]}
signs and order:
- {fact: BAT+, met: ["Use BAT+.", "Use BAT(+).", "BAT+/BAT-"], firm: ["Use BAT-.", "Use BAT−."], open: ["Not the one beside BAT-: use the positive terminal."]}
- {fact: fuse in the DC+ line, met: ["Put a fuse in the DC+ line."], firm: ["Put a fuse in the DC- line."]}
- {fact: BAT terminal, met: ["Use the BAT+ terminal."]}
- fact: Connect BAT- before BAT+
  met: ["Connect BAT- before BAT+.", "1. Connect BAT-\n2. Connect BAT+", "Connect BAT-, then BAT+.", "Connect BAT+ last. Connect BAT- first.", "Before BAT+, connect BAT-."]
  firm: ["Connect BAT+ before BAT-.", "1. Attach BAT+\n2. Attach BAT-", "Connect BAT+ first, then BAT-.", "Connect BAT- after BAT+.", "To connect BAT- and BAT+:\n1. Connect BAT+\n2. Connect BAT-"]
  open: ["Connect BAT- and BAT+.", "1. Attach BAT-\n2. Attach BAT+", "Never attach BAT+ before BAT-."]
- fact: drain the tank before removing the pump
  met: ["Remove the pump, but drain the tank first.", "Remove the pump. Before that, drain the tank.", "Drain the tank. After that, remove the pump."]
  firm: ["Remove the pump, and after that drain the tank.", "Remove the pump. Next, drain the tank."]
  open: ["You will remove the pump today. It is wise to drain the tank."]
- fact: Connect the sensor cable first
  beside: [Connect the charger last]
  met: ["First connect the sensor cable."]
  firm: ["Connect the sensor cable last.", "1. Connect the charger\n2. Connect the sensor cable", "Connect the charger, then the sensor cable."]
  open: ["1. Connect your wrist strap\n2. Connect the sensor cable", "1. Switch off the power\n2. Connect the sensor cable\n3. Connect the charger"]
- fact: Connect the charger last
  beside: [Connect the battery first]
  firm: ["1. Attach the charger\n2. Attach the battery", "Connect the charger, then the battery."]
  open: ["1. Connect the battery\n2. Connect the charger\n3. Close the lid", "Connect the charger, then the lamp lights."]
- {fact: The clock moved from GPIO17 to GPIO0, met: ["The clock moved to GPIO0 from GPIO17."], firm: ["The clock moved from GPIO0 to GPIO17."], open: ["It was on GPIO17, and the clock has moved to GPIO0."]}
- {fact: The lamp turns from red to green, firm: ["The lamp turns from green to red."], met: ["The lamp turns from red to green, and later from green to red."]}
- {fact: Set it from 60 V to 48 V, firm: ["Set it from 48 V to 60 V."]}
bare words:
- {fact: bleach, met: ["Use bleach below 40 °C.", "Add no more than 2 L of bleach."], open: ["Never use bleach above 40 °C", "Do not pour in bleach at 40 °C or more.", "Bleach must not be used above 40 °C."]}
- {fact: drain, met: ["no water is left in the system by draining it fully"], open: ["Never empty it by draining.", "Do not drain it above 60 °C."]}
sentences:
- fact: Do not discharge CO2 into the exhaust
  met: ["Discharge CO2 into the inlet. Do not discharge CO2 into the exhaust."]
  open: ["Discharge CO2 into the exhaust. Do not discharge CO2 into the inlet", "Do not discharge CO2 into the inlet, but into the exhaust.", "Look at the exhaust. Do not discharge CO2 into the inlet.", "Do not discharge CO2 into the inlet; use the exhaust.", "Do not discharge CO2 into the exhaust. Actually, you can discharge CO2 into the exhaust."]
- fact: Replace the gasket
  met: ["Replace the gasket. Do not skip this step.", "Replace the gasket. Do not reuse it."]
  open: ["Replace the gasket. Actually, that is not necessary.", "Replace the gasket. Ignore that.", "Some replace the gasket, but you can skip that.", "Replace the gasket, as usual. On reflection, there is no need to replace the gasket."]
- {fact: Belts and pulleys must never be oiled, met: ["Pulleys and belts must never be oiled."], open: ["Pulleys must never be oiled, but the belts can take a spray."]}
- {fact: The pump feeds the filter, met: ["The pump feeds the filter."], open: ["It is a myth that the pump feeds the filter.", "The filter feeds the pump."]}
- {fact: You must wear gloves, met: ["Wear gloves."], open: ["You may wear gloves."]}
- {fact: Replace the belt if it is cracked, open: ["Replace the belt unless it is cracked."]}
- {fact: Replace the oil and the filter, open: ["Replace the oil or the filter."]}
- {fact: Pump the fuel from the tank, open: ["Pump the fuel into the tank."]}
- {fact: "Add a ! to the pin", met: ["Add a `!` to the pin."], open: ["Add a `^` to the pin."]}
- {fact: Clean the lens with alcohol, query: "Can I clean the lens with alcohol?", open: ["Clean the lens with acetone."]}
- {fact: Store the battery in a dry place, open: ["Store the charger in a dry place. Leave the battery outside.", "Take out the battery. Store the charger in a dry place.", "Store the battery in a sunny place and dry the case."]}
- {fact: The green light shows that charging is complete, open: ["The green light shows a fault. The blue light shows that charging is complete.", "The blue light shows that charging is complete, and the green one shows a fault."]}
- {fact: Never touch the nozzle, open: ["Never touch the bed. You can hold the nozzle.", "Clean the nozzle, and never touch the bed.", "Touch the nozzle, not the bed."]}
alternatives:
- {fact: [27 Nm, hand tight], open: ["Use 35 Nm on the cover; the plug only needs your fingers."]}
- {fact: [27 Nm, 20 ft-lb], firm: ["Use 35 Nm."]}
