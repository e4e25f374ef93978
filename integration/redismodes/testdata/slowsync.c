// Preloaded into Redis, this makes each sync of its append-only file take a second, as on a busy disk.
#include <unistd.h>

int fdatasync(int fd) {
	(void)fd;
	sleep(1);
	return 0;
}
