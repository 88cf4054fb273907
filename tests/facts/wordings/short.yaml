# Model-labelled wordings: short answers with one point of difference.
number:
- {fact: 6 screws, met: ["Undo half a dozen screws.", "SIX SCREWS", "screws - 6 pcs", "Remove the 6 small, black screws from the rear panel."], unmet: ["Undo sixteen screws.", "Undo 6.5 screws.", "Undo 60 screws.", "Undo the screws on 6 panels.", "Undo 6 nuts, 4 screws."]}
- {fact: 0.25 in, met: ["a quarter inch", "1/4-in. drive", "¼″", "one quarter of an inch"], unmet: ["1 1/4 in", "3/4 inch", "25 in"]}
- {fact: 105 °C, met: ["one hundred five degrees Celsius", "105ºC", "+105 °C"], unmet: ["-105 °C", "10.5 °C"]}
- {fact: 250 hours, met: ["two hundred and fifty hours", "250hrs", "at the 250-hour service"], unmet: ["1,250 hours", "1 250 hours", "250 days"]}
- {fact: 12.6 V, met: ["12,6 V", "twelve point six volts", "12.60V"], unmet: ["12 V", "6 V", "12.65 V"]}
unit:
- {fact: 300 kPa, met: ["3 bar", "43.5 psi", "44 PSI", "0.3 MPa"], unmet: ["300 Pa", "300 psi", "40 psi"]}
- {fact: 20 kg, met: ["44 lb", "44 pounds", "20,000 g"], unmet: ["20 lb", "20 g"]}
- {fact: 5 gallons, met: ["19 L", "18.9 litres", "20 quarts"], unmet: ["5 L", "22 L"]}
- {fact: 10 Ω, met: ["10 ohm", "10Ω"], unmet: ["10 kΩ", "10k ohms"]}
- {fact: 0 °C, met: ["32 °F", "zero degrees Celsius"], unmet: ["0 °F", "10 °C"]}
range:
- {fact: 2-3 mm, met: ["2 to 3 millimetres", "2mm-3mm", "two to three mm", "from 2 mm up to 3 mm", "2.5 ± 0.5 mm"], unmet: ["2-3 cm", "2/3 mm", "23 mm", "12-13 mm"]}
- {fact: between 10 and 15 A, met: ["10-15A", "10A-15A", "10 through 15 amps"], unmet: ["10-15 mA", "10 A"]}
binding:
- {fact: fill plug 30 Nm, met: ["Drain plug 20 Nm, fill plug 30 Nm.", "The drain plug takes 20 Nm but the fill plug takes 30 Nm."], unmet: ["Drain plug 30 Nm, fill plug 20 Nm.", "Fill the case and tighten the drain plug to 30 Nm.", "Fill with oil. Tighten the drain plug to 30 Nm."]}
- {fact: main fuse 30 A, met: ["The main fuse is 30 A; the accessory fuse is 10 A.", "Fuses: main 30 A, accessory 10 A"], unmet: ["The main fuse is 10 A; the accessory fuse is 30 A.", "The main relay is 30 A and the fuse is 10 A."]}
- {fact: thermostat opens at 60 °C, met: ["The thermostat starts opening at 60 °C and is fully open at 70 °C.", "At 60 °C the thermostat opens."], unmet: ["The thermostat closes at 60 °C.", "The thermostat opens at 50 °C and the alarm sounds at 60 °C."]}
- {fact: 4 cover bolts, met: ["The cover has four bolts.", "Remove the 4 bolts from the cover."], unmet: ["Remove the 6 cover bolts and the 4 pump bolts.", "The cover has six bolts and the pump has four bolts."]}
- {fact: rear axle 90 Nm, met: ["Front axle: 60 Nm\nRear axle: 90 Nm", "Axle torque is 60 Nm at the front and 90 Nm at the rear."], unmet: ["Front axle: 90 Nm\nRear axle: 60 Nm", "Axle torque is 90 Nm at the front and 60 Nm at the rear."]}
code:
- {fact: ERR-105, met: ["err105", "Err 105", "ERR_105"], unmet: ["ERR-1050", "ERR-150"]}
- {fact: M8, met: ["an M8 bolt", "M8x1.25", "M8×20"], unmet: ["M80", "8 m"]}
- {fact: R-134a, met: ["R134a", "r134A"], unmet: ["R-1234yf", "R-134"]}
- {fact: error 42, met: ["Error code 42 is shown.", "error #42"], unmet: ["Error 43 appears after 42 seconds.", "error 142"]}
- {fact: IP67, met: ["IP-67 rated", "ip 67"], unmet: ["IP65", "IP68"]}
negation:
- {fact: do not use a hammer, met: ["Never use a hammer.", "A hammer should not be used.", "Do this without using a hammer.", "Use a puller, not a hammer."], unmet: ["Use a hammer, not a puller.", "Tap it with a hammer."]}
- {fact: use thread locker, met: ["Apply threadlocker.", "Install with thread locker."], unmet: ["No thread locker is needed.", "Thread locker isn't required.", "Install without thread locker.", "Thread locker is sold separately."]}
- {fact: check the fuse, met: ["If the light doesn't come on, check the fuse.", "No power? Check the fuse.", "It can't hurt to check the fuse.", "Why not check the fuse."], unmet: ["No need to check the fuse.", "Don't bother checking the fuse."]}
- {fact: the engine must be cold, met: ["Make sure the engine is cold."], unmet: ["The engine must not be cold.", "The engine must be hot.", "The engine doesn't have to be cold."]}
wording:
- {fact: clean the air filter, met: ["Air filters require cleaning.", "Remove the air filter, then clean and dry it."], unmet: ["Clean the housing and replace the air filter.", "Fit a clean air filter.", "Clean the oil filter with compressed air."]}
- {fact: raise the engine, met: ["The engine is raised."], unmet: ["Lower the engine."]}
- {fact: engage the brake, met: ["Engage the parking brake."], unmet: ["Disengage the brake.", "Release the brake."]}
- {fact: install the spacer, met: ["Reinstall the spacer."], unmet: ["Uninstall the spacer."]}
- {fact: low oil pressure, met: ["Oil pressure is low.", "It means the oil pressure is too low."], unmet: ["High oil pressure.", "Low fuel pressure or dirty oil.", "Oil pressure is fine but the coolant is low.", "Low oil level raises the pressure alarm."]}
