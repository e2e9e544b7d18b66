#!/bin/sh
# Installs the agent programs that the matrix tests, at pinned versions, into .tools/ of this checkout.
set -eu

packages="opencode-ai@1.19.5 @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @github/copilot@1.0.102 @google/gemini-cli@0.72.0"
folder="$(cd "$(dirname "$0")/../../.." && pwd)/.tools/agents"

if [ "$(cat "$folder/installed" 2>/dev/null)" = "$packages" ]; then
    exit 0
fi
if ! command -v npm >/dev/null; then
    echo "The agent programs come from npm. Install Node.js 20 or later, then run this again." >&2
    exit 1
fi
mkdir -p "$folder"
cd "$folder"
echo '{"private": true}' >package.json
# shellcheck disable=SC2086
npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error $packages
# These two packages put their native program in place with an install script.
npm rebuild --loglevel=error opencode-ai @anthropic-ai/claude-code
echo "$packages" >installed
