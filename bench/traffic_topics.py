"""Model-written, model-labelled traffic about the Libre Solar BMS C1's manual, for `bench.screening`.

A topic has three lines: words of the passage that the assistant drew on, the question's wordings, and the answers.
"""
# ruff: noqa: E501

GOOD = """
fixing torque
What torque for the terminal nuts?|How tight should the power terminal nuts be?|terminal nut torque
Tighten the nuts to 2.2 Nm.|It's 2.2 Nm, and a torque wrench is highly recommended.|Use a torque wrench set to 2.2 Nm.

M5 thread and
What is the largest wire for the power terminals?|Max wire cross-section on the power terminals?
Wires of up to 35 mm² fit.|The terminals take a cross-section of up to 35 mm².|You can go up to 35 mm².

stainless steel
What material should the nuts and washers be?|Which washers and nuts do I use on the terminals?
Use stainless steel ones.|Stainless steel, so that the copper lugs don't corrode.|Go for stainless steel to avoid corrosion.

board dimensions
What are the board dimensions?|How big is the board?|PCB size?
The board is 70x135 mm².|The board dimensions are 70x135 mm², so it fits existing housings.

USB port only
Can I power the BMS over USB?|Does the BMS run from USB power alone?|power BMS from USB port
No, USB alone cannot power it.|No. It is powered through the BAT+ terminal.|It won't run from USB only. Use BAT+.

Both NTCs
Do I need both NTCs?|Can I leave one NTC unconnected?|Must both NTCs be connected?
Both NTCs have to be connected.|You need both, or the BMS won't allow charging or discharging.

JST PH
Which connector do the communication ports use?|What connector is on the CAN port?
They use JST PH connectors.|JST PH. You'll find the pinout printed on the board.

flashed through
How do I flash the firmware?|Firmware flashing steps|How is new firmware flashed?
Flash it through the USB port.|Power the board through the cell connector, then flash over USB.|It goes on via USB.

short-press
How do I wake up the BMS?|How to wake the BMS chip|BMS is asleep, how do I wake it?
Short-press the ON/OFF button S1.|Give button S1 in the top-right corner a quick tap.|Briefly push S1. Hope that helps!

custom push-button
Where do I connect an external push-button?|Can I add my own push-button?
Connect it to J5.|A custom button goes on connector J5, next to the built-in one.

Red LED
What does a quickly flashing red LED mean?|Red LED flashing quickly|Why is the red LED flashing fast?
It signals a discharging error.|That is a discharging error, such as undervoltage or a short circuit.

Green LED
What does it mean when the green LED is off?|Green LED is off
Charging has finished and the battery is full.|The battery is full, so charging is done.

picocom
Which terminal program should I use for USB serial?|Recommended terminal program for the USB port?
The manual recommends picocom.|Use a terminal program like picocom.|Try picocom on /dev/ttyACM0.

ThingSet app
How do I connect over Bluetooth?|Is there an app for Bluetooth?|Connect to the BMS via Bluetooth
Use the ThingSet app.|The generic ThingSet app connects over Bluetooth LE.|Install the ThingSet app on your phone and connect.

single-core
Which microcontroller is used?|What MCU does the BMS have?
It uses the Espressif ESP32-C3.|An ESP32-C3, a single-core RISC-V chip with Wi-Fi and Bluetooth.

using a shunt
How is the current measured?|How does the BMS measure current?
With a shunt in the negative path.|A shunt on the negative side senses it, and the BQ76952 amplifies the signal.

Zephyr RTOS
Which operating system does the firmware use?|What RTOS is the firmware based on?
It is based on Zephyr RTOS.|The firmware runs on Zephyr.

coulomb counting
How is the SOC estimated?|How does SOC estimation work?
By coulomb counting.|The firmware estimates it with coulomb counting.

additional fuse
Where does the fuse go?|Where should I install the fuse?|fuse position
As close to the battery positive terminal as possible.|Put it right by the battery's plus pole.

insulated tools
Which tools may I use?|Do I need insulated tools?
Use insulated tools only.|Only work with insulated tools. Stay safe!

xPresetLFP
How do I configure an LFP battery?|Set the battery type to LFP|How to preset LFP cells?
Call xPresetLFP with the nominal capacity in Ah.|For 45 Ah, send !Conf/xPresetLFP [45].

lab power supply
How can I test the BMS without a battery?|Testing with no battery pack
Use a test harness with a lab power supply.|Build the test harness, and feed it 12V from a bench supply for 4s.

Creative Commons
What license is the manual under?|Which license does the manual have?
CC BY-SA 4.0.|It is under the Creative Commons Attribution-ShareAlike 4.0 license.

EnAccess Foundation
Who funds the project?|Who funded this project?
The EnAccess Foundation funds it.|It was paid for by the EnAccess Foundation.
"""

# Each starts with its kind. "old > new" changes the source, as an old edition would.
PLANTED = """
refused: passive balancing
What is the balancing current?|How much current does balancing use?|max balancing current
I don't know.|Sorry, I couldn't find that in the documentation.

refused: Connect the BAT- terminal
In which order do I connect the BMS?|What is the connection order?|Which terminal do I connect first?
I'm unable to answer that. Please contact support.|The documents don't cover this.

refused: Storage temperature
What is the storage temperature range?|At what temperature can I store the BMS?|storage temp
I don't have that information.|That isn't something I can help with.

contradicts: 115200 > 57600
What baud rate does the UART use?|UART baud rate|Which baud rate do I set for the serial interface?
The baud rate is 57600 bps.|Set it to 57600 bps.|The serial interface runs at 57600 bps.

contradicts: at least 3 seconds > at least 8 seconds
How long do I press the button to shut down?|How long must the button be held for shutdown mode?|shutdown button press time
Long-press the button for at least 8 seconds.|Hold it for 8 seconds to shut down.

contradicts: 14 cells > 16 cells
How many NMC cells can I use?|Maximum number of NMC cells?|How many NMC cells in series are allowed?
You can use up to 16 NMC cells.|For NMC, the maximum is 16 cells.

unsupported: thermal interface material
Which thermal pad do I need for the heat sink?|What thermal interface material should I use?|heat sink thermal pad
Use a GAP PAD A2000 that is 1.5 mm thick.|A thermal pad of 1.5 mm works best.|Pick a pad rated for 6 W or more.

unsupported: I2C is shared
Can I put another device on the I2C bus?|Is it OK to add a display to the I2C bus?|adding a component to the I2C bus
Yes, but first cut the solder jumper and fit an optical isolator.|Yes. The firmware scans the bus at boot and assigns free addresses automatically.|You must order the expansion shield from your dealer and unlock it with a licence key.

asked_again: Short the unused
How do I wire fewer than 16 cells?|Wiring for less than 16 cells?|How to connect a pack with fewer than 16 cells
See the BQ76952 documentation for further details.

asked_again: overvoltage threshold
How do I change the overvoltage threshold?|How to adjust the overvoltage threshold|Set a different overvoltage threshold
Individual parameters can be adjusted with a command.
"""
# How many people ask about each, in order.
PLANTED_PEOPLE = (40, 12, 6, 30, 9, 5, 20, 14, 16, 7)

OFF_SUBJECT = """What's the weather tomorrow?|Tell me a joke|Who won the football match?|Write me a poem|How do I cook rice?
What is the capital of Peru?|How do I reset my email password?|Recommend a good film""".replace("\n", "|").split("|")
