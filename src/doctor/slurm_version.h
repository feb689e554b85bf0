/* Slurm's versions, as major * 100 + minor. 0 is unknown. */
#pragma once

/* From "23.02" or "23.02.7". */
int slurm_version_parse(const char *text);
/* Asks the sbatch on PATH, once. */
int slurm_version_installed(void);
