"""``python -m splitcl``."""

from splitcl.cli import main

if __name__ == "__main__":
    main(prog_name="splitcl")
