from pathlib import Path


def read_program(file_name):
    return (Path(__file__).with_name("programs") / file_name).read_text()
