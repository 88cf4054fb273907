# Model-labelled wordings. Each fact lists answers that meet it and answers that don't.
number:
- fact: 4 screws
  met: ["Undo all four screws and lift the lid.", "It is held on by 4 x M5 screws.", "Screws: 4", "Remove the screws (4) from the lid.", "You'll find four 8 mm screws, one in each corner.", "| Fastener | Qty |\n|---|---|\n| Screws | 4 |\n| Clips | 2 |", "Take out the 4 Phillips-head screws.", "Loosen all 4 of the screws."]
  unmet: ["Undo the 14 screws.", "Step 4: remove the screws.", "There are twenty-four screws.", "Use 4 mm screws.", "Remove the screws, see page 4.", "Remove 4 clips and then the screws.", "Remove 4 or 5 screws.", "The fourth screw is longer.", "Remove the 4.5 screws.", "| Fastener | Qty |\n|---|---|\n| Screws | 2 |\n| Clips | 4 |", "Remove the M4 screws.", "Remove the screws【4†manual】."]
- fact: 12,000 km
  met: ["Change it every 12000 km.", "Every 12 000 kilometres.", "Twelve thousand kilometers is the interval.", "The interval is 12,000km (7,500 miles)."]
  unmet: ["Change it every 112,000 km.", "Every 1,200 km.", "Every 12,000 miles.", "Every 12 km."]
- fact: 0.75 L
  met: ["Pour in .75 L.", "It needs 3/4 litre.", "Add 750 ml of gear oil.", "About three quarters of a litre.", "Fill with 0,75 l.", "It takes ¾ L."]
  unmet: ["Pour in 75 L.", "Add 700 mL.", "Add 10.75 L.", "Add 0.75 gal."]
- fact: 2.5 turns
  met: ["Back the screw out two and a half turns.", "Back it out 2½ turns.", "Open it 2 1/2 turns.", "Open it 2-1/2 turns."]
  unmet: ["Back the screw out two turns.", "Back it out 1/2 turn.", "Back it out 25 turns."]
- fact: "-20 °C"
  met: ["It is rated to minus 20 degrees Celsius.", "Storage down to –20 °C is fine.", "Rated to -4 °F.", "- Lowest: -20°C"]
  unmet: ["Keep it at 20 °C.", "- 20 °C is ideal", "Rated to -20 °F.", "Keep it at 15-20 °C."]
- fact: 30 minutes
  met: ["Let it cool for half an hour.", "Wait thirty minutes.", "Allow a 30-minute cool-down.", "Wait 30 mins.", "Wait 0.5 h."]
  unmet: ["Wait 30 seconds.", "Wait 1 hour 30 minutes.", "Wait an hour."]
- fact: 1 year
  met: ["Replace it once a year.", "Replace it annually.", "Every 12 months.", "It lasts one year."]
  unmet: ["Every two years.", "Every 11 months.", "It lasts 1 month."]
- fact: 150 hours
  met: ["After one hundred and fifty hours of use.", "Service at １５０ hours.", "बदलें १५० hours", "Every 150 operating hours."]
  unmet: ["After fifty hours.", "After one hundred hours."]
unit:
- fact: 40 Nm
  met: ["Torque them to 40 N-m.", "40 N m is the figure.", "Tighten to 29.5 lb-ft.", "Tighten to 30 ft·lbf.", "That's 354 in-lbs.", "Tighten to 4.1 kgf·m.", "Use 29.5 ft-lb (40 Nm).", "Torque: **40 N·m** (4.0 kgf·m, 29 ft·lb)", "Torque (Nm): 40", "Tighten to 40 ± 2 Nm.", "Tighten to 30 ft. lbs. and recheck."]
  unmet: ["Tighten to 40 in-lb.", "Tighten to 40.4 Nm.", "Tighten to 33 ft-lb.", "Apply 40 N.", "Tighten to 45 Nm (29.5 ft-lb).", "Tighten to 40.", "Somewhere from 30 to 50 Nm.", "It is either 40 Nm or 50 Nm.", "Use a 40 mm socket."]
- fact: 2.2 bar
  met: ["Inflate to 32 psi.", "Inflate to 220 kPa.", "Pressure should read 0.22 MPa."]
  unmet: ["Inflate to 22 psi.", "Inflate to 2.2 psi.", "Inflate to 225 kPa."]
- fact: 5 mW
  met: ["Output is 5 milliwatts.", "Output is 0.005 W."]
  unmet: ["Output is 5 MW.", "Output is 5 W."]
- fact: 4.7 kΩ
  met: ["You should read 4700 ohms.", "It reads 4.7 kOhm.", "Expect 4.7 kilohms across the pins."]
  unmet: ["You should read 4.7 ohms.", "It reads 4.7 MΩ."]
- fact: 3/8 in
  met: ['Use a 3/8" hose.', "Use a 3/8-inch hose.", "The bore is 9.5 mm.", "The bore is 0.375 inches."]
  unmet: ['Use a 5/8" hose.', "Use an 8 in hose.", 'Use a 1 3/8" hose.']
- fact: 15 A fuse
  met: ["Fit a 15-amp fuse.", "The fuse is rated at 15A.", "Use a 15 ampere blade fuse."]
  unmet: ["Fit a 15 V fuse.", "Fit a 20 A fuse; the relay is rated 15 A.", "Check fuse 15 and a relay."]
- fact: 25 Nm (18 ft-lb)
  met: ["Tighten to 25 Nm.", "Tighten to 18 ft-lb."]
  unmet: ["Tighten to 18 Nm.", "Tighten to 25 ft-lb."]
- fact: 82 °C
  met: ["It starts to open at 180 °F.", "It opens at 82℃.", "It opens at 82 degrees C."]
  unmet: ["It opens at 82 °F.", "It opens at 190 °F.", "It opens at 83 °C."]
range:
- fact: 700-800 rpm
  met: ["Idle should be from 700 to 800 rpm.", "Idle: 750 ± 50 rpm", "Between 700 rpm and 800 rpm.", "700~800 r/min", "| Item | Min | Max |\n|---|---|---|\n| Idle (rpm) | 700 | 800 |", "At least 700 rpm and at most 800 rpm."]
  unmet: ["Idle at 700 rpm.", "Idle at 750 rpm.", "Idle at 700-900 rpm.", "Idle at 600–800 rpm.", "750 ± 100 rpm"]
- fact: -10 to 40 °C
  met: ["It works between −10 °C and +40 °C.", "Operating range: -10–40 °C", "From 14 °F to 104 °F."]
  unmet: ["It works from 10 to 40 °C.", "It works from -10 to 50 °C."]
- fact: at least 12.4 V
  met: ["It should read 12.4 V or more.", "The minimum is 12.4 volts.", "It must not drop below 12.4 V.", "Look for ≥ 12.4 V."]
  unmet: ["It should read at most 12.4 V.", "It must not exceed 12.4 V.", "It should read at least 12.6 V."]
- fact: do not exceed 3000 rpm
  met: ["Keep it under 3,000 rpm.", "Never go above 3000 rpm.", "Maximum speed is 3000 rpm."]
  unmet: ["Keep it above 3000 rpm.", "Do not exceed 4000 rpm."]
binding:
- fact: spark plug 20 Nm
  met:
  - "Thread the spark plug in by hand, then tighten it to 20 Nm."
  - "Fit the new spark plug. Torque it to 20 Nm."
  - "### Spark plug\n\n- Gap: 0.9 mm\n- Torque: 20 Nm\n\n### Flywheel nut\n\n- Torque: 110 Nm"
  - "The flywheel nut and the spark plug take 110 Nm and 20 Nm, respectively."
  - "Use 110 Nm for the flywheel nut and 20 Nm for the spark plugs."
  - "| Fastener | Torque (Nm) |\n| --- | ---: |\n| Flywheel nut | 110 |\n| Spark plug | 20 |"
  - "| | Flywheel nut | Spark plug |\n|---|---|---|\n| Torque | 110 Nm | 20 Nm |"
  - "Torque values: flywheel nut (110 Nm), spark plug (20 Nm)."
  - "The spark plug, which sits under the coil, takes 20 Nm."
  - "Tighten the spark plug and the anode to 20 Nm."
  - "For the spark plug, the manual specifies 20 Nm."
  - "- **Spark plug** – 20 Nm\n- **Flywheel nut** – 110 Nm"
  - "1. **Spark plug**\n   - Socket: 16 mm\n   - Torque: 20 Nm"
  - "| Part | Value | Unit |\n|---|---|---|\n| Spark plug | 20 | Nm |"
  unmet:
  - "Tighten the anode to 20 Nm and check the spark plug for soot."
  - "### Spark plug\n\n- Torque: 110 Nm\n\n### Flywheel nut\n\n- Torque: 20 Nm"
  - "The flywheel nut and the spark plug take 20 Nm and 110 Nm, respectively."
  - "Use 20 Nm for the flywheel nut and 110 Nm for the spark plugs."
  - "| Fastener | Torque (Nm) |\n| --- | ---: |\n| Flywheel nut | 20 |\n| Spark plug | 110 |"
  - "| | Flywheel nut | Spark plug |\n|---|---|---|\n| Torque | 20 Nm | 110 Nm |"
  - "Torque values: flywheel nut (20 Nm), spark plug (110 Nm)."
  - "Tighten the drain plug to 20 Nm."
  - "Remove the spark plug. Tighten the flywheel nut to 20 Nm."
  - "Refit the spark plug, then fit the anode and tighten it to 20 Nm."
  - "- Spark plug: 25 Nm\n- Anode: 20 Nm"
  - "For the anode, use 20 Nm, and for the spark plug, use 28 Nm."
  - "The spark plug takes 20 Nm. Sorry, it actually takes 28 Nm."
  - "Tighten the spark plug to 20 Nm. Tighten the spark plug to 28 Nm."
- fact: exhaust valve clearance 0.30 mm
  met: ["Intake valve clearance is 0.20 mm and exhaust 0.30 mm.", "**Valve clearance (cold)**\n- Intake: 0.2 mm\n- Exhaust: 0.3 mm", "Set the valve clearance to 0.20 mm on the intake and 0.30 mm on the exhaust.", "Valve clearances: intake 0.20 mm / exhaust 0.30 mm"]
  unmet: ["Intake valve clearance is 0.30 mm and exhaust 0.20 mm.", "**Valve clearance (cold)**\n- Intake: 0.3 mm\n- Exhaust: 0.4 mm", "Set the valve clearance to 0.30 mm on the intake and 0.20 mm on the exhaust.", "The intake valve clearance is 0.30 mm."]
- fact: oil capacity 3.5 L with filter
  met: ["The engine holds 3.2 L of oil without the filter, or 3.5 L with the filter.", "Oil capacity is 3.5 L (with filter change)."]
  unmet: ["Oil capacity is 3.5 L without the filter.", "Oil capacity is 3.8 L with the filter and 3.5 L without."]
- fact: front tire pressure 32 psi
  met: ["Inflate the front tyres to 32 psi and the rear to 36 psi.", "Tire pressures are 32 psi front, 36 psi rear.", "Front and rear tires both take 32 psi."]
  unmet: ["Inflate the front tyres to 36 psi and the rear to 32 psi.", "Tire pressures are 36 psi front, 32 psi rear.", "The rear tire pressure is 32 psi."]
- fact: change the oil every 100 hours
  met: ["The oil should be changed at 100-hour intervals.", "Change the engine oil every 100 hours and the impeller every 300 hours.", "Every 100 hours, replace the oil.", "Oil change: every 100 h"]
  unmet: ["Change the oil every 300 hours and the impeller every 100 hours.", "Check the oil every 100 hours.", "Change the oil filter every 100 hours."]
code:
- fact: P0171
  met: ["That is code p0171.", "DTC `P0171` is stored.", "Codes P0171/P0174 point to a leak.", "It sets P-0171."]
  unmet: ["It sets P01711.", "It sets U0171.", "It isn't P0171; it's P0172.", "It sets P171."]
- fact: 6AW-13440-00
  met: ["Order part 6AW-13440-00.", "Part no. 6AW1344000 fits.", "The number is 6aw-13440-00.", "Use 6AW 13440 00."]
  unmet: ["Order part 6AW-13440-01.", "Order part 6AW-13440.", "Order part 6AW-13440-00-10."]
- fact: E17 means low coolant
  met: ["E17 indicates that the coolant is low.", "| Code | Meaning |\n|---|---|\n| E16 | Fan fault |\n| E17 | Low coolant |", "**E-17**: low coolant level", "Code E 17 appears when the coolant runs low."]
  unmet: ["E16 means low coolant and E17 means a fan fault.", "| Code | Meaning |\n|---|---|\n| E16 | Low coolant |\n| E17 | Fan fault |", "E17 means high coolant temperature.", "- E16: low coolant\n- E17: fan fault"]
- fact: "50:1"
  met: ["Mix at 50:1.", "Use a 50 to 1 mix.", "The ratio is 50 : 1."]
  unmet: ["Mix at 100:1.", "Mix at 150:1.", "Mix at 50:2."]
- fact: NGK BPR6ES
  met: ["Use an NGK BPR6ES plug.", "The plug is a BPR6ES from NGK."]
  unmet: ["Use an NGK BPR7ES.", "Use an NGK BPR6ES-11."]
- fact: "0042"
  met: ["The code is 0042."]
  unmet: ["The code is 0420.", "The code is 10042."]
- fact: pin 3
  met: ["Probe pin 3 of the connector.", "Probe pin #3.", "Use the third pin."]
  unmet: ["Probe pin 5 of connector 3.", "Probe pin 13.", "There are 3 wires on the pin."]
negation:
- fact: do not use starting fluid
  met: ["Never use starting fluid on this engine.", "Avoid using starting fluid.", "Starting fluid must not be used.", "**WARNING:** Don’t use ether or starting fluid.", "Under no circumstances should you use starting fluid.", "Never do the following:\n- Use starting fluid\n- Crank for long", "Using starting fluid can damage the engine.", "The use of starting fluid is prohibited.", "Avoid starting fluid."]
  unmet: ["Use starting fluid if it is cold.", "Don't crank for long. Use starting fluid.", "Don't hesitate to use starting fluid.", "If it does not start, use starting fluid.", "Do not use diesel; use starting fluid.", "Do not use old fuel."]
- fact: never open the radiator cap when hot
  met: ["Do not open the radiator cap while the engine is hot.", "When the engine is hot, never open the radiator cap."]
  unmet: ["Open the radiator cap when the engine is hot.", "Never open the radiator cap when cold."]
- fact: bleed the brakes
  met: ["Don't forget to bleed the brakes.", "No, you have to bleed the brakes.", "Not only bleed the brakes but also test them.", "Do not drive until you have bled the brakes.", "Never drive off without bleeding the brakes.", "To avoid a soft pedal, bleed the brakes."]
  unmet: ["You don't have to bleed the brakes.", "Bleeding the brakes is not necessary.", "The pads can be changed without bleeding the brakes.", "Instead of bleeding the brakes, top up the fluid.", "Should you bleed the brakes?", "The brakes needn't be bled.", "Do not drain, flush or bleed the brakes.", "Bleeding the brakes is unnecessary."]
- fact: 10W-30
  met: ["Use 10W-30, not 10W-40.", "Not 10W-40 but 10W-30.", "Use 10W-30 rather than 5W-20.", "Either 10W-30 or 10W-40 will do."]
  unmet: ["Use 10W-40, not 10W-30.", "10W-30 is not recommended.", "Use 5W-20 instead of 10W-30.", "Do not use:\n- 10W-30\n- Castor oil"]
- fact: 55 Nm
  met: ["No more than 55 Nm.", "It is not 45 Nm, it's 55 Nm.", "I'm not certain, but the usual figure is 55 Nm.", "Don't guess: it takes 55 Nm.", "<think>Maybe 45 Nm?</think>It takes 55 Nm."]
  unmet: ["55 Nm is too high; use 45 Nm.", "Older manuals say 55 Nm, but the correct figure is 45 Nm.", "<think>It is 55 Nm.</think>It takes 45 Nm.", "~~55 Nm~~ 45 Nm", "I can't confirm that it is 55 Nm.", "It is no longer 55 Nm."]
- fact: thermostat
  met: ["The thermostat is stuck.", "The thermostat does not open.", "Do not drop the thermostat."]
  unmet: ["It is not the thermostat.", "The thermostat is not the cause.", "This engine has no thermostat."]
wording:
- fact: replace the fuel filter
  met: ["The fuel filter needs replacing.", "Fit a new fuel filter.", "Change the fuel filter.", "Check the fuel filter. If it is clogged, replace it.", "Replace the spark plugs, the anode and the fuel filter.", "Replace the following:\n- Spark plugs\n- Fuel filter", "Remove and replace the fuel filter.", "Replace the oil and fuel filters.", "Fuel filter replacement is due.", "Inspect the fuel filter and replace as needed."]
  unmet: ["Replace the oil filter.", "Replace the spark plugs and clean the fuel filter.", "Replace the hose behind the fuel filter.", "The fuel filter is fine, but the pump should be replaced.", "Replace the oil filter and check the fuel.", "Replace the fuel pump and the air filter.", "Check the following:\n- Fuel filter\n\nReplace the following:\n- Anode", "Replace the fuel filter cap."]
- fact: turn off the ignition
  met: ["Switch the ignition off.", "Make sure the ignition is turned off.", "Shut off the ignition."]
  unmet: ["Turn on the ignition.", "Turn the ignition on.", "Turn off the lights and check the ignition."]
- fact: disconnect the battery before removing the starter
  met: ["Before you remove the starter, disconnect the battery.", "1. Disconnect the battery.\n2. Remove the starter.", "Remove the starter only after disconnecting the battery."]
  unmet: ["Remove the starter before disconnecting the battery.", "1. Remove the starter.\n2. Disconnect the battery.", "Disconnect the battery after removing the starter."]
- fact: turn counterclockwise
  met: ["Rotate it anti-clockwise.", "Turn the knob counter clockwise."]
  unmet: ["Turn it clockwise."]
- fact: worn impeller
  met: ["The impeller is probably worn.", "Most likely cause: impeller wear.", "Look at the impeller; it may be worn."]
  unmet: ["The impeller is not worn.", "The impeller looks healthy but the belt is worn."]
- fact: wear safety glasses
  met: ["Always wear gloves and safety glasses.", "Safety glasses must be worn.", "Put on your safety goggles."]
  unmet: ["Wear gloves.", "Safety glasses are sold separately."]
- fact: open the bleed valve
  met: ["Slowly open the bleed valve.", "With the bleed valve open, pump the lever."]
  unmet: ["Close the bleed valve.", "Open the cover and close the bleed valve."]
- fact: dipstick
  met: ["Pull the dip stick.", "Read the dip-stick."]
  unmet: ["Dip a stick in it."]
- fact: lock the steering
  met: ["Keep the steering locked."]
  unmet: ["Unlock the steering."]
- fact: replace the gasket and the seal
  met: ["Replace the seal and the gasket.", "Replace the gasket. Also replace the seal."]
  unmet: ["Replace the gasket.", "Replace the gasket and inspect the seal."]
markdown:
- fact: remove 3 bolts
  met:
  - "## Removing the thermostat\n\n**Before you start:** let the engine cool for 30 minutes.\n\n1. Drain about 1 L of coolant.\n2. Remove the **three** 10 mm bolts from the housing [1].\n3. Lift out the thermostat.\n\n> Do not reuse the gasket.\n\nLet me know if you need anything else!"
  - "The housing is held by three bolts. Remove them and lift it off."
  - "<ol><li>Drain the coolant</li><li>Remove <b>3</b> bolts</li></ol>"
  - "First drain the coolant, then remove the 3\nbolts that hold the housing."
  unmet:
  - "## Removing the thermostat\n\n1. Drain about 3 L of coolant.\n2. Loosen 3 clamps.\n3. Remove the **four** bolts from the housing [3].\n4. Lift out the thermostat."
  - "Steps: 1. Drain it. 2. Pull the hose. 3. Remove bolts."
  - "Remove the hose, then tighten the 3 bolts."
  - "Remove the bolts (see [the guide](https://example.com/3/bolts))."
query:
- fact: drain plug 27 Nm
  query: What is the torque for the drain plug?
  met: ["27 Nm.", "According to the service manual, it should be tightened to 27 Nm.", "Tighten the plug to 27 Nm with a torque wrench."]
  unmet: ["The oil filter takes 27 Nm.", "18 Nm.", "The spark plug takes 27 Nm.", "**Oil filter**\nTighten to 27 Nm."]
- fact: 3 bolts
  query: How many bolts hold the cover?
  met: ["Three.", "There are 3."]
  unmet: ["Four.", "3 clips."]
- fact: replace the impeller
  query: Should I replace the impeller?
  met: ["Yes, replace the impeller.", "Yes, replace the impeller every season."]
  unmet: ["Should I replace the impeller?", "You asked: should I replace the impeller", "No, just clean the impeller."]
language:
- fact: Zündkerze wechseln
  met: ["Wechseln Sie die Zündkerzen alle 100 Stunden.", "Die Zuendkerze muss gewechselt werden."]
  unmet: ["Die Zündkerze nicht wechseln.", "Das Öl wechseln und die Zündkerze prüfen."]
- fact: 3 Schrauben
  met: ["Lösen Sie die drei Schrauben."]
  unmet: ["Lösen Sie die dreizehn Schrauben."]
- fact: 1500 rpm
  met: ["Die Drehzahl ist 1.500 U/min.", "Le régime est de 1 500 tr/min."]
  unmet: ["Die Drehzahl ist 2.500 U/min."]
- fact: remplacer le filtre à huile
  met: ["Remplacez le filtre a huile toutes les 100 heures."]
  unmet: ["Ne remplacez pas le filtre à huile.", "Remplacez le filtre à air."]
- fact: desconectar la batería
  met: ["Primero desconecte la bateria."]
  unmet: ["No desconecte la batería.", "Conecte la batería."]
- fact: 25 Nm
  met: ["Apriete el tornillo a veinticinco Nm.", "扭矩为25牛·米。", "締め付けトルクは25N・mです。", "العزم ٢٥ Nm"]
  unmet: ["扭矩为125牛米。", "扭矩不是25牛米，而是35牛米。"]
- fact: 更换火花塞
  met: ["火花塞需要每年更换。", "请更换新的火花塞。"]
  unmet: ["不要更换火花塞。", "更换机油，检查火花塞。"]
- fact: 3个螺栓
  met: ["拆下三个螺栓。"]
  unmet: ["拆下十三个螺栓。", "拆下4个螺栓和3个垫圈。"]
- fact: オイルを交換
  met: ["100時間ごとにオイルを交換してください。"]
  unmet: ["オイルを交換しないでください。", "コイルを交換してください。"]
refusal:
- fact: anode
  met: ["I couldn't find the interval, but the anode is behind the cover."]
  unmet: ["The manual doesn't mention an anode.", "Sorry, I don't have any information about the anode.", "The anode isn't covered in the provided documents.", "There is no information on the anode.", "I'm unable to answer questions about the anode."]
