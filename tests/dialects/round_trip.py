"""Checks that every op of a dialect prints as text that parses back to the same op.

Usage: round_trip.py INCLUDE_FOLDER... DEFINITIONS.td < MODULES

The modules are in MLIR's generic form, which leaves nothing out. They must hold each op that
the definitions have.
"""

import difflib
import json
import re
import subprocess
import sys


def output_of(*command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def defined_ops(definitions, include_folders):
    includes = [f"-I{folder}" for folder in include_folders]
    records = json.loads(output_of("llvm-tblgen", "--dump-json", *includes, definitions))
    ops = [records[name] for name in records["!instanceof"]["Op"]]
    return {f"{records[op['opDialect']['def']]['name']}.{op['opName']}" for op in ops}


def main():
    *include_folders, definitions = sys.argv[1:]
    modules = sys.stdin.read()
    generic = ["ingot-opt", "--mlir-print-op-generic", "--mlir-print-local-scope"]
    before = output_of(*generic, text=modules)
    after = output_of(*generic, text=output_of("ingot-opt", text=modules))
    faults = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))
    absent = defined_ops(definitions, include_folders) - set(re.findall(r'"([\w.]+)"\(', before))
    faults += [f"no module has {name}: add a case" for name in sorted(absent)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
