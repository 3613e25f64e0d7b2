#!/usr/bin/env python3
import sys
from itertools import groupby

records = (line.split("\t") for line in sys.stdin)
for word, group in groupby(records, key=lambda record: record[0]):
    print(f"{word}\t{sum(int(count) for _, count in group)}")
