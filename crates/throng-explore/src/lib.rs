//! Drive an app's GUI and compare its screens.
