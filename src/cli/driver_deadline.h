/* A hung driver ends in a message, after GPUSET_DRIVER_TIMEOUT or a minute. */
#pragma once

/* Starts the watchdog, which exits with `status`. Returns -1 after saying why it could not. */
int guard_against_hung_driver(int status);
