NAME = "take-2"
