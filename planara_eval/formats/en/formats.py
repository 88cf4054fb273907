"""How every page writes a date."""

DATE_FORMAT = "j M Y"
DATETIME_FORMAT = "j M Y, H:i T"
