//! Run, judge, store and report a plan.
