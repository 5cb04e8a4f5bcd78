"""The runtime. Tests of lightrt/runtime/build lie here, since pytest skips a folder named `build`."""
