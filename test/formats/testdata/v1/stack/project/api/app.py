NAME = "take-3"
