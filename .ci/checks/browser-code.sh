#!/usr/bin/env bash
# ESLint on all JavaScript, and tsc on what the pages run.
source .ci/lib.sh
need_node
npm run --silent check
