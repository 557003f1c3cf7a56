#!/bin/sh
# A CI step: audit one build in a study of its own, and hold it to the last release.
#   release_gate.sh LABELS STUDY BASELINE
# BASELINE is the last release's study or bundle. Any exit status but 0 stops the pipeline.
set -eu

bafis audit --labels "$1" --study "$2"
bafis check "$(dirname "$0")/release_gate.toml" --study "$2" --baseline "$3" \
    --out gate.xml --out model-card.md
