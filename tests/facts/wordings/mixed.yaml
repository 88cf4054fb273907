# Model-labelled wordings: one more of each kind.
number:
- {fact: 5 nuts, met: ["Back off the five lug nuts.", "There are **5** nuts in all.", "Loosen five (5) nuts."], unmet: ["Back off the 15 nuts.", "5. Loosen the nuts.", "Loosen the nuts [5].", "Loosen 5 studs and 2 nuts.", "Loosen twenty five nuts."]}
- {fact: 2.25 in, met: ["2 1/4 inches", "2¼ in", "two and a quarter inches"], unmet: ["2 1/2 in", "12.25 in"]}
- {fact: "-5 V", met: ["It reads negative 5 volts.", "It reads (−5 V)."], unmet: ["It reads 5 V.", "It reads 0-5 V."]}
unit:
- {fact: 12 Nm, met: ["106 in·lb", "8.9 lbf·ft", "9 ft-lbs", "12 Newton-meters", "1.2 kgf-m"], unmet: ["12 in-lb", "12 ft-lbs", "12 kN", "11 ft-lb"]}
- {fact: 2 kW, met: ["2000 watts", "2.7 hp"], unmet: ["2 kWh", "2 W", "2 hp"]}
- {fact: 50 km/h, met: ["31 mph", "50 kph"], unmet: ["50 km", "50 mph"]}
range:
- {fact: 5000-6000 rpm, met: ["5,000–6,000 RPM", "from 5000 rpm to 6000 rpm", "5000rpm-6000rpm"], unmet: ["5000-5500 rpm", "6000 rpm"]}
- {fact: 0.1 to 0.15 mm, met: ["0.10-0.15mm", "0,10 bis 0,15 mm"], unmet: ["0.1 to 0.5 mm"]}
binding:
- {fact: coolant capacity 6 L, met: ["Oil capacity is 4 L; coolant capacity is 6 L.", "| Fluid | Capacity (L) |\n|-|-|\n| Oil | 4 |\n| Coolant | 6 |", "It takes 4 L of oil plus 6 L of coolant."], unmet: ["Oil capacity is 6 L; coolant capacity is 4 L.", "It takes 6 L of oil plus 4 L of coolant.", "### Coolant\nUse the green type.\n### Oil\nCapacity: 6 L"]}
- {fact: inspect the belt every 200 hours, met: ["Inspect the belt every 200 hours and replace it every 1000 hours.", "The belt needs checking every 200 h."], unmet: ["Inspect the belt every 50 hours and replace it every 200 hours.", "Inspect the anode every 200 hours."]}
- {fact: cylinder 2 150 psi, met: ["Cylinder 1: 140 psi, cylinder 2: 150 psi"], unmet: ["Cylinder 1: 150 psi, cylinder 2: 140 psi"]}
code:
- {fact: U0100, met: ["Code U0100 (lost communication).", "**U0100**"], unmet: ["U0101", "P0100"]}
- {fact: 75W-90, met: ["75W90 GL-5", "SAE 75w-90"], unmet: ["80W-90", "75W-140"]}
negation:
- {fact: never work under a raised load, met: ["Do not work under a raised load.", "You should not ever work under raised loads."], unmet: ["It's fine to work under a raised load.", "Never smoke. Work under the raised load."]}
- {fact: replace the seal, met: ["If it doesn't hold pressure, the seal must be replaced.", "Don't repair the seal, replace it."], unmet: ["The seal never needs replacing.", "Replacing the seal isn't needed.", "Clean the seal rather than replace it."]}
- {fact: 80 psi, met: ["Pressure must not go over 80 psi."], unmet: ["It should be 60 psi rather than 80 psi.", "Never 80 psi."]}
wording:
- {fact: lubricate the hinges, met: ["Hinge lubrication is due.", "Keep the hinges lubricated."], unmet: ["Lubricate the chain. Wipe the hinges.", "Clean the hinges."]}
- {fact: unplug the charger, met: ["Disconnect the charger from the wall."], unmet: ["Plug in the charger."]}
- {fact: left-hand thread, met: ["It has a left hand thread.", "The thread is left-handed."], unmet: ["It has a right-hand thread."]}
- {fact: fan, met: ["Both fans spin."], unmet: ["Check the fanfare horn."]}
language:
- {fact: vidanger l'huile, met: ["Il faut vidanger l’huile.", "Vidangez l'huile à chaud."], unmet: ["Il ne faut pas vidanger l'huile."]}
- {fact: cambiar el aceite, met: ["Cambie el aceite cada 100 horas."], unmet: ["Nunca cambie el aceite en caliente.", "Revise el aceite."]}
- {fact: 检查电池, met: ["首先检查电池电压。"], unmet: ["检查电机。", "无需检查电池。"]}
- {fact: 100 hours, met: ["每100小时一次", "alle 100 Stunden", "100時間ごと"], unmet: ["每1000小时一次"]}
refusal:
- {fact: fuel pump, unmet: ["I cannot find any reference to the fuel pump.", "My sources say nothing about the fuel pump.", "The fuel pump is not described in this manual."]}
