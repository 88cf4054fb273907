# Model-labelled wordings: actions forbidden past a limit, and numbers in several parts.
negation:
- {fact: do not remove the radiator cap, met: ["Do not remove the radiator cap above 50 °C.", "Never remove the radiator cap at 50 °C or more."], unmet: ["Remove the radiator cap below 50 °C."]}
- {fact: run the pump dry, met: ["Run the pump dry for no more than 10 seconds."], unmet: ["Never run the pump dry for more than 10 seconds.", "The pump must not be run dry for over 10 seconds."]}
- {fact: do not remove the 3 bolts, met: ["Do not remove the 3 bolts above 50 °C."]}
- {fact: use E10, unmet: ["Do not use E10 below 0 °C."]}
- {fact: do not charge the battery below 0 °C, met: ["Never charge the battery below 0 °C."], unmet: ["Charge the battery below 0 °C."]}
- {fact: add oil, met: ["Do not add more than 2 L of oil.", "Add no more than 2 L of oil."]}
- {fact: do not add oil, met: ["Do not add oil above 50 °C."], unmet: ["Do not add more than 2 L of oil."]}
- {fact: tighten the bolts, met: ["Tighten the bolts. Do not tighten the bolts above 25 Nm.", "Tighten the bolts to no more than 25 Nm."]}
- {fact: tighten the bolts to 25 Nm, met: ["Do not tighten the bolts above 25 Nm."]}
- {fact: coolant temperature, met: ["Never let coolant temperature exceed 90 °C."]}
code:
- {fact: 192.168.1.1, met: ["Open 192.168.1.1.", "Go to http://192.168.1.1/setup", "Use 192.168.1.1:8080"], unmet: ["Open 192.168.1.10.", "Open 192.168.1.100"]}
- {fact: 192.168.100.1, met: ["Open 192.168.100.1."], unmet: ["Open 192.168.100.10."]}
- {fact: 192.168.100.200, met: ["Open 192.168.100.200."], unmet: ["Open 192.168.100.201."]}
- {fact: 255.255.255.0, met: ["The mask is 255.255.255.0."], unmet: ["The mask is 255.255.0.0."]}
- {fact: firmware 2.1, met: ["Install firmware v2.1.", "The firmware is 2.1."], unmet: ["Install firmware 2.10.", "The firmware must be 2.10.", "Install firmware v2.10."]}
- {fact: version 2.0, met: ["Use version 2."]}
number:
- {fact: "2.1", met: ["The ratio is 2.10."], unmet: ["Version: 2.10"]}
- {fact: 4 bolts, met: ["Remove 4 x 10 mm bolts."]}
- {fact: 10x20x30, met: ["The box is 10x20x30."], unmet: ["The box is 10x25x30."]}
- {fact: 70x135, met: ["The size is 70x135.", "70 x 135"], unmet: ["The size is 70x136.", "The size is 75x135."]}
- {fact: 70x135 mm², met: ["70x135 mm²", "It is 70 x 135 mm2.", "The board dimensions are 70x135 mm² so that it fits.", "It measures 70×135 mm²."], unmet: ["70x136 mm²"]}
- {fact: 85 Nm, met: ["Tighten to 85¹ Nm.", "Tighten to 85² Nm.", "85²⁾ Nm", "85ᵃ Nm", "Tighten to 85 Nm¹.", "Tighten to 85 Nm²."], unmet: ["Tighten to 8⁵ Nm.", "Tighten to 58¹ Nm."]}
- {fact: 851 Nm, unmet: ["Tighten to 85¹ Nm."]}
- {fact: 85¹ Nm, met: ["Tighten to 85 Nm.", "Tighten to 85¹ Nm."]}
- {fact: 10 ohm, met: ["It reads 10¹⁾ ohm."], unmet: ["It reads 10³ ohm.", "It reads 10¹² ohm."]}
- {fact: 10³ ohm, met: ["It reads 10³ ohm.", "It reads 1000 ohm."], unmet: ["It reads 10 ohm.", "It reads 103 ohm.", "It reads 10⁻³ ohm.", "It reads 10⁶ ohm."]}
- {fact: 5 m, met: ["Keep 5 m⁽²⁾ clear.", "Keep 5² m clear."], unmet: ["Keep 5 m² clear."]}
- {fact: 5 m², met: ["It covers 5¹ m²."], unmet: ["It covers 5 m⁽²⁾."]}
