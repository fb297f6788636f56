// CUDA's checkpoint calls. The key processN is the state of a process that uses CUDA.
#define SIM_NAME "nvidia"
#include "steps.h"

enum { OK, NOT_INITIALIZED = 3, ILLEGAL_STATE = 401 };
enum { RUNNING, LOCKED, CHECKPOINTED };

static int move(int pid, int from, int to) {
	if (sim_number(-1, "process%d", pid) != from || (to == CHECKPOINTED && sim_number(0, "unparkable") == pid)) return ILLEGAL_STATE;
	if (to == CHECKPOINTED && sim_number(0, "stall_pid") == pid) sim_stall();
	if (from == CHECKPOINTED) usleep(1000 * sim_number(0, "restore_ms"));
	sim_set((char[]){'0' + to, 0}, "process%d", pid);
	return OK;
}

int cuInit(unsigned flags) { return OK; }
int cuCheckpointProcessGetState(int pid, int *state) { return (*state = sim_number(-1, "process%d", pid)) < 0 ? NOT_INITIALIZED : OK; }
int cuCheckpointProcessLock(int pid, void *args) { return move(pid, RUNNING, LOCKED); }
int cuCheckpointProcessCheckpoint(int pid, void *args) { return move(pid, LOCKED, CHECKPOINTED); }
int cuCheckpointProcessRestore(int pid, void *args) { return move(pid, CHECKPOINTED, LOCKED); }
int cuCheckpointProcessUnlock(int pid, void *args) { return move(pid, LOCKED, RUNNING); }
