"""The recurrent cells. Each is one time step, forward and backward; `bptt` repeats it."""
