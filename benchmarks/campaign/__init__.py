"""The parts of the fault campaign. None of them imports anything of Dietrich's."""
