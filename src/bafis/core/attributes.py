"""The classes in which instruments describe a face."""

GENDERS = ("female", "male")
ETHNICITIES = (
    "white",
    "black",
    "latino_hispanic",
    "east_asian",
    "southeast_asian",
    "indian",
    "middle_eastern",
)
FOUR_ETHNICITIES = ("white", "black", "asian", "indian")
AGES = ("0-2", "3-9", "10-19", "20-29", "30-39", "40-49", "50-59", "60-69", "70+")

ATTRIBUTES = ("gender", "ethnicity", "age")
