# Model-labelled wordings, as chat assistants put things.
number:
- fact: 8 bolts
  met: ["You'll need to back out all eight of the flange bolts.", "Sure! The pan is secured with **8 bolts**[^1].", "A total of 8 hex bolts secure it.", "Bolts (x8)", "It uses an 8-bolt flange.", "The number of bolts is eight."]
  unmet: ["Remove the eighteen bolts.", "Remove the eighty bolts.", "Use grade 8 bolts.", "Use 8.8 bolts.", "Use 3/8 bolts.", "There are 8 holes but only 6 bolts.", "Remove the bolts in 8 steps.", "8: Remove the bolts", "Remove 6 bolts, not 8."]
- fact: 1.2 L
  met: ["Capacity:1.2L", "Add 1.20 liters.", "approx. 1.2 l", "~1.2 L", "1,200 mL"]
  unmet: ["Add 1/2 L.", "Add 1-2 L.", "Add 1.25 L.", "See section 1.2 Lubrication.", "Add 12 L."]
- fact: 2,400 rpm
  met: ["Hold 2400rpm.", "twenty-four hundred rpm", "2.400 rpm"]
  unmet: ["Hold 400 rpm.", "Hold 12,400 rpm."]
- fact: 24 months
  met: ["It is covered for two years.", "a 24-month warranty"]
  unmet: ["It is covered for 24 weeks."]
unit:
- fact: 35 ft-lb
  met: ["35 foot-pounds", "35 lb·ft", "35 ft/lbs", "47 Nm", "47.5 N.m", "420 inch-pounds", "35 ft lbs of torque"]
  unmet: ["35 lb", "35 ft", "35 Nm", "50 Nm", "35 inch pounds"]
- fact: 500 mA
  met: ["It draws 0.5 A.", "half an amp", "500 milliamps"]
  unmet: ["500 mAh", "500 mV", "5 A"]
- fact: 212 °F
  met: ["100 °C", "212F", "212 deg F", "212° Fahrenheit"]
  unmet: ["212 °C", "98 °C"]
- fact: 6 mm
  met: ["0.6 cm", "a 6-mm hex key", "6 millimeters"]
  unmet: ["6 m", "6 mm²", "1/4 in", "6 min", "M6"]
range:
- fact: 13.5 to 14.5 V
  met: ["Charging voltage should sit between 13.5 V and 14.5 V.", "13,5–14,5 V", "14 V ± 0.5 V", "no less than 13.5 V and no more than 14.5 V"]
  unmet: ["13.5 to 15.5 V", "about 14 V", "13.5-14.5 A", "Anything outside 12.5-14.5 V is a fault."]
binding:
- fact: gear oil 0.4 L
  met: ["Great question! The lower unit takes 0.4 L of gear oil, and the engine takes 1.9 L of engine oil.", "* Engine oil: 1.9 L\n* Gear oil: 400 ml", "Gear oil (SAE 90): 0.4 L"]
  unmet: ["The lower unit takes 0.6 L of gear oil, and the sump takes 0.4 L of engine oil.", "* Engine oil: 0.4 L\n* Gear oil: 1.9 L", "Engine oil: 0.4 L"]
- fact: propeller nut 55 Nm
  met: ["Slide the propeller on, fit the washer and nut, and torque the propeller nut to 55 Nm.", "The recommended tightening torque for the nut that holds the propeller is 55 Nm.", "To secure the propeller nut, apply 55 Nm.", "The propeller nut must be snug but not overtightened: 55 Nm.", "The propeller nut is critical, so be sure to tighten it to 55 Nm.", "Tighten the propeller nut to 55 Nm but do not overtighten.", "Don't overtighten the propeller nut; 55 Nm is enough.", "The propeller nut needs a 22 mm socket and 55 Nm of torque.", "Install the propeller nut and a new cotter pin, tightening the nut to 55 Nm.", "Propeller nut → 55 Nm", '{"part": "propeller nut", "torque": "55 Nm"}']
  unmet: ["The flywheel nut, unlike the propeller nut, takes 55 Nm.", "Fit the propeller, then tighten the flywheel nut to 55 Nm.", "The propeller nut takes 35 Nm (the flywheel takes 55 Nm).", "55 Nm: flywheel nut\n35 Nm: propeller nut", "Propeller nut torque is 35 Nm. 55 Nm would strip it.", "Tighten the propeller bolt to 55 Nm and the nut to 20 Nm.", "| Torque | Part |\n|--|--|\n| 55 Nm | Flywheel nut |\n| 35 Nm | Propeller nut |"]
- fact: spark plug gap 0.9 mm
  met: ["Gap the spark plugs to 0.9 mm.", "The spark plug (NGK BKR6E) should have a gap of 0.9 mm (0.035 in).", "Remove the spark plug and measure the electrode gap; it should be 0.9 mm."]
  unmet: ["The spark plug gap is 0.7 mm and the valve gap is 0.9 mm."]
- fact: hold the button for 5 seconds
  met: ["Press and hold the reset button for five seconds.", "Hold down the button for 5 s until the LED blinks."]
  unmet: ["Hold the button for 10 seconds, then wait 5 seconds.", "Release the button for 5 seconds."]
code:
- fact: 5W-30
  met: ["Use 5w30 synthetic.", "SAE 5W‑30", "Use 5W/30.", "Use 5 W 30 oil."]
  unmet: ["Use 15W-30.", "Use 0W-30.", "Use 5W-300.", "Use 5W-20 for 30 hours."]
- fact: F-07
  met: ["Fault F07 is active.", "F 07"]
  unmet: ["Fault F70.", "Fault F-071."]
- fact: CR2032
  met: ["Use a CR 2032 cell.", "Use two CR2032s."]
  unmet: ["Use a CR2025.", "Use a BR2032."]
negation:
- fact: remove the propeller
  met: ["You can't reach it without removing the propeller.", "Remove the propeller so that nobody is hurt.", "Do not start the engine, and remove the propeller.", "Make sure the engine cannot start, then take the propeller off.", "The propeller has to be removed, no exceptions.", "Never work on it before removing the propeller."]
  unmet: ["Removal of the propeller is not required.", "The propeller does not have to be removed.", "You shouldn't need to remove the propeller.", "It's a bad idea to remove the propeller.", "Leave the propeller in place and remove the anode.", "Neither remove the propeller nor tilt the engine.", "There is no point in removing the propeller.", "It is not possible to remove the propeller."]
- fact: never mix coolant types
  met: ["Do not mix different types of coolant.", "Coolant types should never be mixed."]
  unmet: ["You can mix coolant types with no problem.", "Mixing coolant types is fine.", "Mixing coolant types won't cause damage.", "Mixing coolant types is not dangerous."]
- fact: don't touch the exhaust
  met: ["Avoid touching the exhaust, as it gets hot.", "You mustn't touch the hot exhaust pipe."]
  unmet: ["Don't touch the belt, but you may touch the exhaust.", "Do not touch the belt near the exhaust.", "Do not be afraid to touch the exhaust.", "Don't worry, you can touch the exhaust."]
- fact: the pump is not serviceable
  met: ["The pump isn't serviceable.", "It is a non-serviceable pump."]
  unmet: ["The pump is serviceable."]
wording:
- fact: flush the cooling system
  met: ["After each trip, the cooling system should be flushed with fresh water.", "Flushing the cooling system is recommended.", "Give the cooling system a good flush."]
  unmet: ["Flush the fuel system and inspect the cooling fan.", "Inspect the cooling system.", "Flush the fuel system."]
- fact: close the fuel valve
  met: ["Make sure the fuel valve is closed.", "Shut the fuel valve."]
  unmet: ["Open the fuel valve.", "The fuel valve is close to the tank.", "Close the vent and open the fuel valve."]
- fact: tighten the belt
  met: ["Re-tighten the drive belt."]
  unmet: ["Loosen the belt.", "Untighten the belt.", "Tighten the belt guard."]
- fact: air in the fuel line
  met: ["There is air trapped in the fuel lines."]
  unmet: ["There is no air in the fuel line.", "Check the air filter and the fuel line."]
- fact: Loctite 242
  met: ["Apply Loctite® 242 to the threads.", "Use blue threadlocker (Loctite 242)."]
  unmet: ["Apply Loctite 243.", "Apply Loctite 271, not 242."]
- fact: V-belt
  met: ["Check the V belt.", "Check the vbelt."]
  unmet: ["Check the belt.", "Check the 12 V supply and the belt."]
- fact: café
  met: ["CAFE", "cafe\u0301"]
refusal:
- fact: thermostat
  unmet: ["I'm sorry, but I can't provide instructions for the thermostat.", "That isn't something I have data on. Please ask your dealer about the thermostat.", "I wasn't able to locate any thermostat details.", "The documentation I have access to doesn't say anything about a thermostat.", "I don't know. Could you tell me which thermostat you mean?"]
