<?php

// Counts visits in one session, as a page would, and prints the last count.
// Arguments: the session's id, and how many visits to make.

declare(strict_types=1);

[, $id, $visits] = $argv;

for ($visit = 0; $visit < $visits; $visit++) {
    session_id($id);
    session_start() or exit(1);
    $count = ($_SESSION['visits'] ?? 0) + 1;
    // Without the lock, another process would get in here and a visit would be lost.
    usleep(2000);
    $_SESSION['visits'] = $count;
    session_write_close();
}
echo $count;
