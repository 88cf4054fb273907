import pytest

from tests.support.manuals import shelve

MANUAL = {
    "thermostat": ("Cooling > Thermostat", "Remove the 3 bolts and lift the thermostat cover. Fit a new gasket."),
    "impeller": ("Cooling > Water pump", "Replace the impeller, part 6G1-44352-00, every 300 hours."),
    "housing": ("Cooling > Pump housing", "The housing, part 6G1-44352-01, holds the impeller of the water pump."),
    "storage": ("Storing and transporting", "Drain the vapor separator and flush the passages with fresh water."),
    "e102": ("Alarms", "E-102: the sensor circuit is open."),
    "e120": ("Alarms", "E-120: the engine shows this fault code when the engine oil pressure is low."),
    "oil": ("Lubrication > Engine oil", "Fill with 4.5 litres of 10W-30 and check the dipstick."),
}


@pytest.fixture
def manual(namespace, embeddings):
    return shelve(namespace, MANUAL)
