"""`vpbench anonymize`: puts a user's own recordings through one system, with no attack.

`function` is the entry point. `recordings` reads the inputs and writes the outputs, `arrays` stands
in files for arrays, and `journal` lets a folder resume.
"""
