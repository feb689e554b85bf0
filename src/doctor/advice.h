/* Fixes that hold whether the cause shows in a log or on this machine. */
#pragma once

#define FIX_ASK_THE_MACHINE                                                                        \
    "On the machine where it ran, and in the same shell or job, ask:\n"                            \
    "  gpuset doctor"
#define FIX_CONTAINER                                                                              \
    "Start the container with the GPUs (in Kubernetes, request nvidia.com/gpu):\n"                 \
    "  docker run --gpus all ...\n"                                                                \
    "  apptainer exec --nv ..."
#define FIX_CONTAINER_REVOKED                                                                      \
    "Recreate the container. To keep the next systemctl daemon-reload from doing it again, have "  \
    "root run on the host:\n"                                                                      \
    "  nvidia-ctk system create-dev-char-symlinks --create-all"
#define FIX_MISMATCH                                                                               \
    "After a driver upgrade, reboot. If it stays, two drivers are installed: have root remove "    \
    "one. Without root, take any other libcuda (a compat folder, say) off LD_LIBRARY_PATH."
#define FIX_STUB                                                                                   \
    "Take the stubs folder off the library path; it is for linking only:\n"                        \
    "  export LD_LIBRARY_PATH=$(printf %s \"$LD_LIBRARY_PATH\" | tr : '\\n' | grep -v /stubs | "   \
    "paste -sd:)"
#define FIX_FABRIC                                                                                 \
    "Have root install the fabric manager of exactly the driver's version (on Blackwell also the " \
    "NVLink subnet manager, nvlsm), then:\n"                                                       \
    "  sudo systemctl enable --now nvidia-fabricmanager"
#define FIX_LOST                                                                                   \
    "Have root reboot the machine, and check its power, cooling and risers if it happens again. "  \
    "Until then, this skips a GPU that does not answer:\n"                                         \
    "  gpuset run -- COMMAND"
#define FIX_RESET                                                                                  \
    "Have root stop the GPU's processes and reset it, or reboot:\n"                                \
    "  sudo nvidia-smi --gpu-reset"
#define FIX_UVM                                                                                    \
    "This needs no root:\n"                                                                        \
    "  nvidia-modprobe -c 0 -u\n"                                                                  \
    "After a suspend, stop all CUDA programs and reload the module:\n"                             \
    "  sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm"
#define FIX_PERMISSION                                                                             \
    "Have root add you to the group that owns /dev/nvidia*, and log in again. A rootless "         \
    "container needs the group passed in (podman: --group-add keep-groups)."
#define FIX_DEFAULT_MODE                                                                           \
    "Root can let processes share the GPU:\n"                                                      \
    "  sudo gpuset mode default -d all"
#define FIX_BUSY                                                                                   \
    "Use each GPU from one process only (a parent that touches it counts), and wait for a free "   \
    "one:\n"                                                                                       \
    "  gpuset run -- COMMAND\n"                                                                    \
    "Or let all of a job's processes share it through MPS, without root:\n"                        \
    "  gpuset run --mps -- COMMAND\n" FIX_DEFAULT_MODE
#define FIX_MPS_FLAG                                                                               \
    "Or have the daemon started and stopped for the job:\n  gpuset run --mps -- COMMAND"
#define FIX_MIG_EMPTY                                                                              \
    "Have root create slices with their compute instances (gpuset mig ls shows what fits), "       \
    "or turn MIG off:\n"                                                                           \
    "  sudo gpuset mig apply -d GPU LAYOUT\n"                                                      \
    "  sudo gpuset mig clear -d GPU"
#define FIX_ONE_SLICE                                                                              \
    "Run one process on each slice, or use a larger slice:\n"                                      \
    "  gpuset run --mig any -- COMMAND"
#define FIX_BUS_ORDER                                                                              \
    "Make CUDA count as nvidia-smi does, or name the GPU by its UUID:\n"                           \
    "  export CUDA_DEVICE_ORDER=PCI_BUS_ID"
#define FIX_SET_EARLY                                                                              \
    "Set the mask before the process starts, since even an import can initialise CUDA:\n"          \
    "  CUDA_VISIBLE_DEVICES=1 python train.py\n"                                                   \
    "To see which call came first:\n"                                                              \
    "  gpuset trace -- python train.py"
#define FIX_OWN_GPU                                                                                \
    "Start no more ranks than GPUs, and have each select its own before any other CUDA call:\n"    \
    "  torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"]))\n"                                   \
    "Or let each rank see its own GPU alone:\n"                                                    \
    "  mpirun -n 4 gpuset run -- COMMAND"
#define FIX_MPS_PIPE                                                                               \
    "Give the daemon and its clients the same user and the same CUDA_MPS_PIPE_DIRECTORY, then "    \
    "check that it answers:\n"                                                                     \
    "  gpuset mps status\n" FIX_MPS_FLAG
#define FIX_MPS_USER                                                                               \
    "Run a daemon of your own, with its own CUDA_MPS_PIPE_DIRECTORY, or have root start this one " \
    "with -multiuser-server. " FIX_MPS_FLAG
#define FIX_MPS_MASK                                                                               \
    "An MPS daemon renumbers its GPUs from 0. Name them by UUID in the masks of both the daemon "  \
    "and its clients; this lists them:\n"                                                          \
    "  nvidia-smi -L"
#define FIX_REQUEST_GPU                                                                            \
    "A GPU partition alone gives no GPU. Ask for one, on the command line or in the script:\n"     \
    "  #SBATCH --gres=gpu:1"
#define FIX_KEEP_ALLOCATION                                                                        \
    "Remove the assignment: the scheduler has already set the mask, and the program counts its "   \
    "GPUs from 0."
#define FIX_TOO_OLD                                                                                \
    "Without root, use a build or an image for an older CUDA. Otherwise upgrade the driver: CUDA " \
    "11 needs 450, CUDA 12 needs 525 and CUDA 13 needs 580."
#define FIX_MPS_LIMIT                                                                              \
    "Run at most 48 clients on a GPU at once (16 before Volta, 60 from CUDA 13.1), and fewer if "  \
    "CUDA_DEVICE_MAX_CONNECTIONS is raised:\n"                                                     \
    "  gpuset each --share 16 -- COMMAND ::: ARG..."
#define FIX_GPU_FOR_EACH_TASK                                                                      \
    "--gres counts GPUs for each node, not for each task. Ask for as many GPUs as tasks, and "     \
    "leave a smaller --gres off the srun line. Independent tasks can be bound with "               \
    "--gpus-per-task=1; NCCL and GPU-aware MPI need --gpus-per-node instead."
