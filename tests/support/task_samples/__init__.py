"""For each task, a module of its name whose `write()` leaves a small model that does it well, with
labelled data, in the working folder. It gives the data set's entry and the model's."""
