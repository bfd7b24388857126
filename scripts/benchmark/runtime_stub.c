/* A `bin:` runtime that reads its script and answers `true` at once. Each run adds a byte to the
 * file `answers` in the working folder, which shows that the test really came here. */
#include <fcntl.h>
#include <unistd.h>

int main(void) {
    char script[4096];
    while (read(STDIN_FILENO, script, sizeof script) > 0) {}
    int answers = open("answers", O_WRONLY | O_APPEND | O_CREAT, 0600);
    return write(answers, ".", 1) != 1 || write(STDOUT_FILENO, "true", 4) != 4;
}
