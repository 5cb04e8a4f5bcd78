"""Reads the sm_90 machine code of a stage, through NVIDIA's disassembler."""

import re
import subprocess
import tempfile
from typing import NamedTuple
from unittest import mock

from . import fake_driver


class MachineCode(NamedTuple):
    operations: list[str]  # such as "LDG.E"; the functions that it calls only on a failure are left out
    innermost: int  # how many of them are in its shortest loop
    along: int  # the dimension of the grid that its innermost loop strides along

    def count(self, *prefixes):
        return sum(each.startswith(prefixes) for each in self.operations)

    def per_element(self, elements, threads):
        """Each element runs all of the innermost loop, and each thread all the rest, once. That holds if no loop is
        unrolled and the other loops take one turn."""
        return self.innermost + (len(self.operations) - self.innermost) * threads / elements


def machine_code(kernel, stage):
    from lightrt.backends.cuda import nvrtc

    source = kernel.inspect_code().partition("\n")[2]  # after its heading
    with tempfile.NamedTemporaryFile() as image, mock.patch.object(fake_driver, "HASTE", []):
        image.write(nvrtc.compile_source(source, 90, False))
        image.flush()
        listing = subprocess.check_output([fake_driver.find_in_wheels("bin/nvdisasm"), "-c", image.name], text=True)
    text = re.split(r"\n\s*\.(?:type|weak|section)", listing.partition(f"\n.text.{stage}:\n")[2])[0]
    operations, labels, loops = [], {}, []
    for line in text.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(operations)
        elif (found := re.match(r"\s*/\*\w+\*/\s*(?:@!?\w+ )?([\w.]+)", line)) and found[1] != "NOP":
            target = re.search(r"\.L\w+", line)
            start = labels.get(target[0]) if target and found[1].startswith("BRA") else None
            if start != len(operations):  # a jump to itself only guards the end
                operations.append(found[1])
                loops += [(start, len(operations))] * (start is not None)
    along = re.findall(r"FIRST\((\w),", re.search(rf" {stage}\(.*?^}}", source, re.M | re.S)[0])[-1]
    return MachineCode(operations, min(end - start for start, end in loops), "xyz".index(along))
