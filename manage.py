#!/usr/bin/env python
"""The same as the `planara-eval` command."""

from planara_eval.cli import main

if __name__ == "__main__":
    main()
