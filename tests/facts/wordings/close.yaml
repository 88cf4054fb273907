# Model-labelled wordings: longer answers, and closer misses.
number:
- fact: 2 clamps
  met: ["Release both hose clamps (there are two).", "A pair of clamps holds it.", "Loosen the two (2) spring clamps.", "There are two large, stainless clamps.", "Clamps ×2", "2x clamps"]
  unmet: ["Release the #2 clamp.", "Release 2 hoses from their clamps.", "Release 2-3 clamps.", "Release 1/2 of the clamps.", "Release 22 clamps.", "Figure 2 shows the clamps.", "Wait 2 minutes before releasing the clamps.", "(2) Release the clamps.", "Release the clamps.²", "Release more than 2 clamps.", "2) Clamps come off next."]
- fact: 1 bolt
  met: ["Only one bolt holds it.", "It is held by a single bolt."]
  unmet: ["Swap the bolt for a new one.", "Remove 11 bolts.", "Remove twenty-one bolts."]
- fact: "6"
  met: ["It has six cylinders.", "6"]
  unmet: ["It has 16 valves.", "It is 6.5.", "It is a V6.", "It is 0.6."]
- fact: 0.05 mm
  met: ["Runout may be 0.050 mm.", "The limit is 50 µm.", "That is 0.002 in.", "zero point zero five millimetres", "$0.05\\,\\text{mm}$"]
  unmet: ["Runout may be 0.5 mm.", "Runout may be 0.05 in.", "Runout may be 0.055 mm.", "Runout may be 1.05 mm."]
- fact: 5000 rpm
  met: ["Redline is five thousand RPM.", "Run it at 5k rpm.", "Run at 5,000 revolutions per minute."]
  unmet: ["Redline is 50,000 rpm.", "Redline is 500 rpm."]
- fact: 50%
  met: ["Mix to 50 percent.", "Use 50 % glycol.", "Fifty per cent is right."]
  unmet: ["Mix to 5%.", "Add 50 mL."]
unit:
- fact: 12 V
  met: ["It is a 12-volt system.", "Supply 12 VDC.", "Supply +12V.", "It takes 12V DC.", "Use a 12V/24V charger."]
  unmet: ["Supply 12 mV.", "Supply 120 V.", "Supply 12.6 V.", "Supply -12 V.", "It is a V12.", "It is 12 VA."]
- fact: 12 V DC
  met: ["Supply 12 VDC.", "It takes 12 volts DC."]
  unmet: ["Supply 12 VAC.", "Supply 12 V AC."]
- fact: 4 quarts
  met: ["It holds 3.8 L.", "It takes 4 US qt.", "It takes a gallon."]
  unmet: ["It holds 4 L.", "It holds 4 pints."]
- fact: 10 mm socket
  met: ["Grab a 10mm socket.", "You need a socket, size 10 mm.", "Use a ten millimetre deep socket."]
  unmet: ["Use a 12 mm socket on the 10 mm bolt.", "Use a 10 mm wrench.", "Use a 10 mm wrench and a 12 mm socket."]
- fact: 90 degrees
  met: ["Turn it a further 90°.", "Turn ninety degrees."]
  unmet: ["Turn it 180°."]
- fact: 2 hours
  met: ["It cures in 120 minutes.", "Allow 2 hrs."]
  unmet: ["Allow 2 days.", "Allow 125 minutes.", "Allow two and a half hours."]
range:
- fact: 40-60 psi
  met: ["Expect 40 psi to 60 psi.", "Expect 40 – 60 PSI.", "Expect 40—60 psi.", "Between forty and sixty psi.", "Expect 276-414 kPa.", "40...60 psi"]
  unmet: ["Expect 40-60 kPa.", "Expect 140-160 psi.", "Expect 40 psi at idle and 80 psi at speed.", "It should never be 40-60 psi."]
binding:
- fact: head bolts 60 Nm
  met:
  - "Tighten the cylinder head bolts in two stages: first to 30 Nm, then to 60 Nm."
  - "The head bolts should be torqued in a crisscross pattern to 60 Nm."
  - "Oil the threads of the head bolts, and then, working from the centre outward, tighten them to 60 Nm."
  - "**Head bolts**\n\nThe specified torque is 60 Nm."
  - "60 Nm is the torque for the head bolts, whereas the cover bolts take 10 Nm."
  - "Cover bolts: 10 Nm; head bolts: 60 Nm; sump bolts: 12 Nm"
  - "Head bolts = 60 Nm"
  - "Part | Torque\n--- | ---\nHead bolt | 60 Nm\nCover bolt | 10 Nm"
  - "Unlike the cover bolts (10 Nm), the head bolts need 60 Nm."
  - "Install the head bolts finger-tight. Then, using a calibrated torque wrench, tighten each one to 60 Nm."
  - "Head bolts:\n60 Nm"
  unmet:
  - "Tighten the cover bolts to 60 Nm after fitting the head bolts."
  - "After the head bolts, tighten the cover bolts to 60 Nm."
  - "The head bolts take 45 Nm, while the main bearing bolts take 60 Nm."
  - "Head bolts 45 Nm cover bolts 60 Nm"
  - "60 Nm is for the cover bolts; the head bolts take 45 Nm."
  - "The head bolts are M10. The flywheel bolts take 60 Nm."
  - "Do not tighten the head bolts to 60 Nm."
  - "Head bolts: see the table. Flywheel: 60 Nm."
  - "Check the head bolts and the flywheel takes 60 Nm."
  - "Head bolts:\n45 Nm\nFlywheel:\n60 Nm"
- fact: coolant 5 L
  met: ["Pour in 5 L of coolant.", "The system holds 5 litres of premixed coolant and 3 litres of oil."]
  unmet: ["It holds 5 L of oil and 3 L of coolant.", "Drain the coolant, then add 5 L of oil.", "Check the coolant. Add 5 L of oil."]
- fact: idle speed 750 rpm
  met: ["The engine should idle at 750 rpm.", "At idle, expect about 750 rpm."]
  unmet: ["Idle is 900 rpm and trolling speed is 750 rpm."]
- fact: intake 0.2 mm, exhaust 0.3 mm
  met: ["Exhaust: 0.3 mm\nIntake: 0.2 mm", "Intake and exhaust are 0.2 and 0.3 mm respectively."]
  unmet: ["Exhaust: 0.2 mm\nIntake: 0.3 mm"]
- fact: F150 oil capacity 4.5 L
  met: ["| Model | Oil capacity |\n|---|---|\n| F115 | 3.2 L |\n| F150 | 4.5 L |", "The F150 takes 4.5 L of oil."]
  unmet: ["| Model | Oil capacity |\n|---|---|\n| F115 | 4.5 L |\n| F150 | 5.2 L |", "The F115 takes 4.5 L of oil and the F150 takes 5.2 L."]
code:
- fact: E42
  met: ["It shows e42.", "It shows E‑42.", "Error E42: overheating.", "It shows (E42)."]
  unmet: ["It shows E421.", "It shows E4.", "It shows F42.", "It shows E42A.", "It shows DE42.", "It shows 42.", "It shows E-42-1."]
- fact: DOT 4
  met: ["Use DOT 4 brake fluid.", "Use DOT4.", "Use DOT-4 only.", "DOT 3 or DOT 4 is fine."]
  unmet: ["Use DOT 3 fluid.", "Use 4 bottles of DOT 3.", "Use DOT 5.1.", "Use DOT 3, never DOT 4."]
- fact: 90430-08020
  met: ["The washer is 90430-08020.", "P/N 9043008020"]
  unmet: ["The washer is 90430-08021."]
- fact: terminal A
  met: ["Connect it to terminal A."]
  unmet: ["Connect it to terminal B.", "Connect it to a terminal."]
- fact: SPN 110 FMI 3
  met: ["The fault is SPN 110, FMI 3."]
  unmet: ["The fault is SPN 110 FMI 4.", "The fault is SPN 3 FMI 110."]
- fact: firmware 2.1.3
  met: ["Update the firmware to v2.1.3.", "Firmware 2.1.3 fixes it."]
  unmet: ["Firmware 2.1.30 fixes it.", "Firmware 2.1 fixes it."]
negation:
- fact: do not overtighten
  met: ["Be careful not to overtighten the filter.", "Avoid over-tightening.", "Snug it down, but don't over tighten."]
  unmet: ["Overtighten it slightly.", "Do not tighten."]
- fact: do not reuse the gasket
  met: ["The old gasket cannot be reused.", "Never re-use a gasket.", "The gasket is not reusable.", "Remove the gasket and do not reuse it."]
  unmet: ["The gasket can be reused if it isn't torn.", "It's not a problem to reuse the gasket.", "Do not reuse the bolts, but reuse the gasket.", "There's no reason not to reuse the gasket.", "Reuse the gasket, not the bolts.", "Do not damage the gasket so you can reuse it."]
- fact: drain the tank
  met: ["If the engine won't start drain the tank.", "Don't smoke while you drain the tank.", "Do not skip draining the tank.", "The fuel is no good so drain the tank.", "Drain the tank without spilling.", "Drain the tank, not the carburettor.", "With no fuel flowing, drain the tank.", "You cannot store it unless you drain the tank."]
  unmet: ["You should never drain the tank.", "It isn't necessary to drain the tank.", "Draining the tank won't help.", "Rather than draining the tank, add stabiliser.", "I wouldn't recommend draining the tank.", "You can skip draining the tank.", "Drain the carburettor, not the tank.", "This avoids having to drain the tank.", "Some people drain the tank, but that is not recommended.", "Drain the tank? No.", "Do NOT, under any circumstances, drain the tank."]
- fact: no smoking
  met: ["Do not smoke near fuel.", "Smoking is forbidden."]
  unmet: ["Smoking is allowed."]
- fact: never run the engine without water
  met: ["Don't run the engine without cooling water."]
  unmet: ["You may run the engine without water.", "Never run the engine with water in the fuel."]
- fact: 30 psi
  met: ["Never inflate beyond 30 psi.", "If it isn't at 30 psi, add air.", "No, it's 30 psi.", "The gauge should not read less than 30 psi."]
  unmet: ["Use 35 psi instead of 30 psi.", "It used to be 30 psi but is now 35 psi.", "30 psi is wrong.", "It's 35 psi (not 30 psi).", "30 psi would be too low."]
wording:
- fact: check the oil level
  met: ["Check the level of the oil.", "Inspect the engine oil level daily.", "The oil level must be checked.", "Check oil and coolant levels."]
  unmet: ["Check the coolant level and change the oil.", "Check the coolant level.", "Check the oil pressure.", "Check the oil pressure and the coolant level."]
- fact: move the lever to neutral
  met: ["Move the shift lever into neutral."]
  unmet: ["Move the lever to reverse.", "Move the lever out of neutral."]
- fact: connect the red cable to the positive terminal
  met: ["Connect the red cable to the positive terminal and the black cable to the negative terminal.", "Connect the red cable to the battery's positive (+) terminal."]
  unmet: ["Connect the red cable to the negative terminal and the black cable to the positive terminal.", "Connect the black cable to the positive terminal."]
- fact: disconnect the negative cable first
  met: ["First, disconnect the negative battery cable.", "Always disconnect the negative cable first, then the positive."]
  unmet: ["Disconnect the positive cable first, then the negative cable."]
- fact: let the engine cool
  met: ["Allow the engine to cool down completely.", "Wait until the engine has cooled."]
  unmet: ["Let the engine warm up."]
- fact: increase the pressure
  met: ["The pressure must be increased."]
  unmet: ["Decrease the pressure.", "Increase the flow to reduce the pressure."]
- fact: stop the engine if the light is red
  met: ["If the light turns red, stop the engine immediately."]
  unmet: ["If the light is green, stop the engine.", "If the light is red, keep going. If the alarm sounds, stop the engine."]
- fact: vapor separator
  met: ["Look at the vapour separator tank."]
  unmet: ["Vapor collects in the water separator."]
- fact: seal
  met: ["Both seals leak."]
  unmet: ["Apply sealant.", "Conceal the wires."]
- fact: drain water from the fuel filter
  met: ["Drain any water that has collected in the fuel filter."]
  unmet: ["Drain water from the block and replace the fuel filter."]
- fact: grease the propeller shaft
  met: ["Apply marine grease to the propeller shaft.", "Lubricate the propeller shaft with grease."]
  unmet: ["Wipe the grease off the propeller shaft.", "Grease the drive shaft and refit the propeller."]
language:
- fact: Motor nicht trocken laufen lassen
  met: ["Lassen Sie den Motor niemals trocken laufen."]
  unmet: ["Sie können den Motor trocken laufen lassen."]
- fact: Ablassschraube 27 Nm
  met: ["Die Ablassschraube mit 27 Nm und den Filter mit 18 Nm anziehen."]
  unmet: ["Die Ablassschraube mit 18 Nm und den Filter mit 27 Nm anziehen."]
- fact: 放油螺栓 27 Nm
  met: ["放油螺栓的扭矩为27 Nm，滤清器为18 Nm。"]
  unmet: ["放油螺栓的扭矩为18 Nm，滤清器为27 Nm。"]
- fact: заменить масло
  met: ["Замените масло каждые 100 часов."]
  unmet: ["Не нужно заменять масло."]
- fact: 엔진 오일 교환
  met: ["엔진 오일을 교환하십시오."]
- fact: เปลี่ยนน้ำมัน
  met: ["ควรเปลี่ยนน้ำมันทุก 100 ชั่วโมง"]
  unmet: ["ไม่ต้องเปลี่ยนน้ำมัน"]
- fact: Straße
  met: ["AUF DER STRASSE"]
refusal:
- fact: 25 Nm
  met: ["The manual doesn't give a figure for the nut. For the bolt it is 25 Nm."]
  unmet: ["I don't know if 25 Nm is right.", "Sorry, nothing in the documents mentions 25 Nm.", "I have no way of knowing whether it's 25 Nm.", "It's unclear whether 25 Nm applies."]
- fact: impeller
  met: ["The warranty does not cover the impeller."]
  unmet: ["Unfortunately, the provided context does not contain details on the impeller.", "No results were found for 'impeller'.", "As for the impeller, I can't help with that.", "Information about the impeller is not available."]
