"""How the grouping of feedback does with the real local model: `python -m bench.paraphrases`.

The pairs are model-written and model-labelled. The threshold was chosen on the even rows of each list.
"""

import os

import django

SAME = """How do I change the oil?|How to change the oil
What is the oil capacity?|How much oil does it hold?
Why is my engine overheating?|Why does the engine overheat?
The engine won't start|Engine does not start
What does fault code E-42 mean?|What is the meaning of error code E42?
What is the spark plug gap?|Spark plug gap setting?
How do I remove the thermostat?|What are the steps to remove the thermostat?
What torque for the propeller nut?|How tight should the propeller nut be?
How often should I replace the impeller?|What is the impeller replacement interval?
Where is the fuel filter located?|Where can I find the fuel filter?
How do I bleed the brakes?|What's the procedure for bleeding the brakes?
Battery is not charging|Why won't the battery charge?
Pump is leaking from the seal|The pump seal leaks
How do I reset the controller?|How can the controller be reset?
What is the idle speed?|What should the idle speed be?
Motor stalls at idle|Engine keeps stalling at idle
How do I update the firmware?|Firmware update instructions
Which oil should I use in the gearbox?|What type of gearbox oil is recommended?
Compressor trips the 20 A breaker|Why does the compressor trip the 20 A breaker?
How do I calibrate the pressure sensor?|Pressure sensor calibration procedure
The display is blank|Why is the display blank?
How do I winterize the outboard?|Steps for winterizing the outboard
White smoke from the exhaust|Why is white smoke coming out of the exhaust?
How do I adjust the belt tension?|Belt tension adjustment""".splitlines()
DIFFERENT = """What does fault code E-42 mean?|What does fault code E-43 mean?
Oil capacity of the F150?|Oil capacity of the F115?
How do I remove the thermostat?|How do I install the thermostat?
The left motor does not turn|The right motor does not turn
How do I replace the oil filter?|How do I replace the fuel filter?
What is the intake valve clearance?|What is the exhaust valve clearance?
Engine starts when cold|Engine won't start when cold
What is the torque for the drain plug?|What is the torque for the spark plug?
How do I check the oil?|How do I change the oil?
Where is the fuel filter?|When do I replace the fuel filter?
What is the minimum supply voltage?|What is the maximum supply voltage?
How do I lock the door?|How do I unlock the door?
What do I check before starting the pump?|What do I check after starting the pump?
The red light is flashing|The green light is flashing
How do I turn the heater on?|How do I turn the heater off?
How do I replace the water pump?|How do I replace the water pump impeller?
Engine overheats at idle|Engine overheats at full throttle
What is the battery voltage?|What is the battery capacity?
Pinout of connector A|Pinout of connector B
How do I clean the air filter?|How do I replace the air filter?
How do I change the oil?|How often do I change the oil?
The X axis motor stalls|The Z axis motor stalls
What is the engine oil capacity?|What is the gear oil capacity?
How do I test the thermostat?|How do I remove the thermostat?
How do I replace the fuel pump?|How do I replace the fuel pump relay?
What is the oil pressure?|What is the oil temperature?
Service at 100 hours|Service at 300 hours
The pump is noisy|The pump is leaking""".splitlines()


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "planara_eval.settings"
    django.setup()
    from integrations.embeddings import embed
    from sampling.similarity import LOCAL_NEAR, LOCAL_THRESHOLD, differ, is_near

    def measured(lines: list[str]) -> list[tuple[float, bool, str]]:
        pairs = [line.split("|") for line in lines]
        return [(float(embed(pair).prod(axis=0).sum()), differ(*pair), " | ".join(pair)) for pair in pairs]

    for name, start in (("even rows", 0), ("odd rows", 1)):
        same, different = measured(SAME[start::2]), measured(DIFFERENT[start::2])
        print(f"{name}: {len(same)} paraphrases, {len(different)} near misses")
        for least in (0.75, 0.8, 0.85, 0.9, 0.95):
            right, wrong = (sum(near >= least and not veto for near, veto, _ in rows) for rows in (same, different))
            alone = sum(near >= least for near, _, _ in different)
            print(f"  at {least}: {right} grouped rightly, {wrong} wrongly ({alone} by the embedding alone)")
        right, wrong = (
            sum(is_near(*pair.partition(" | ")[::2], near) for near, _, pair in rows) for rows in (same, different)
        )
        print(f"  as one topic, at {LOCAL_NEAR}: {right} rightly, {wrong} wrongly")
        for near, veto, pair in different:
            if near >= LOCAL_THRESHOLD and not veto:
                print(f"  wrongly, {near:.2f}: {pair}")


if __name__ == "__main__":
    main()
