/* This node's name, for people to read. Nothing is keyed on it. */
#pragma once

struct host_name {
    char text[256];
};

/* In a Slurm job, Slurm's name for the node. */
struct host_name host_name(void);
