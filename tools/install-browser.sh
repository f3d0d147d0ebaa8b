#!/usr/bin/env bash
# The browser tests drive whichever chromium is on PATH.
set -euo pipefail

if command -v chromium >/dev/null; then
  exit 0
fi
if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
  echo "There is no chromium on PATH, so tests/tracking/test_browser.py will fail." >&2
  exit 0
fi
apt-get update -qq || true # another party's broken source need not stop us
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium >/dev/null
