# Harvest the sample logs and the bank's, and replay the bank's cases against each of its faults.
# LOG_CASES=20000 LOG_RUNS=20 gives the full size.
source .ci/lib.sh

python3 .ci/checks/harvested.py "$SHARED/logs" "$SCRATCH" "${LOG_CASES:-2000}" "${LOG_RUNS:-5}"
