from acm_lite.cli import main

if __name__ == "__main__":  # spawned workers import this file too
    main(prog_name="acm-lite")
