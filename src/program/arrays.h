// The builtins for arrays of tensors: lists whose length is known only as a program runs.
#pragma once

namespace oarlock::program {

class Call;

void create_array(Call& call);
void copy_array(Call& call);
void array_length(Call& call);
void read_array(Call& call);
void write_array(Call& call);
// Gives the stacked or concatenated tensors, and the length of each along the axis.
void join_array(Call& call);

}  // namespace oarlock::program
