/* launcher REPORT PROGRAM [ARGUMENT...]
 *
 * Runs PROGRAM, writes "wall_seconds cpu_seconds peak_bytes" to REPORT, and exits with its status.
 * A process's peak memory starts at that of the process it was forked from, so a direct child of
 * Python never reads below Python's own size. From here the floor is under 1 MiB.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#ifdef __APPLE__
#define PEAK_UNIT 1L
#else
#define PEAK_UNIT 1024L
#endif

extern char **environ;

enum { FAILED = 125, ORPHAN_PATIENCE_SECONDS = 3 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

static void carry_on(int number) { (void)number; }

int main(int count, char **arguments) {
    if (count < 3) return FAILED;
#ifdef __linux__
    /* A browser's processes can outlive their parent. Adopting them keeps their CPU in the sum. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
    /* A server is stopped by a SIGTERM to the whole group, and still needs its report. */
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = carry_on, .sa_flags = SA_RESTART}, NULL);

    double start = now();
    /* Unlike fork, this copies no page tables, whose cost is not the program's. */
    pid_t child;
    errno = posix_spawnp(&child, arguments[2], NULL, NULL, arguments + 2, environ);
    if (errno) {
        perror(arguments[2]);
        return FAILED;
    }
    int status;
    if (waitpid(child, &status, 0) < 0) return FAILED;
    double wall = now() - start;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = carry_on}, NULL);
    alarm(ORPHAN_PATIENCE_SECONDS);
    while (wait(NULL) > 0) {}

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    FILE *report = fopen(arguments[1], "w");
    if (!report) return FAILED;
    fprintf(report, "%.6f %.6f %ld\n", wall, seconds(usage.ru_utime) + seconds(usage.ru_stime),
            usage.ru_maxrss * PEAK_UNIT);
    if (fclose(report)) return FAILED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
