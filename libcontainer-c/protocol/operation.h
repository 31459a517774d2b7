/* An operation is the agent's own work on a sandbox's files and ports. The agent forks and confines a child
 * for it as for any command, but the child executes no program, so the sandbox's base needs none. Its
 * standard input and output carry the bytes, and so a sandbox's file never becomes a descriptor on the host.
 *
 * An operation is a list of words: its name, then what is shown beside it below. It runs as the sandbox's
 * root. The request's user owns what it makes, and a relative path or "~" starts at the request's working
 * directory. Its exit status is 0 or an errno, which its standard error explains in one line. Whatever it
 * writes is as hostile as the sandbox. */
#pragma once

#define OPERATION_READ "read"   /* PATH: writes the file's bytes */
#define OPERATION_WRITE "write" /* PATH [OPTION...]: fills the file from its input, and writes its entry */
#define OPERATION_STAT "stat"   /* PATH */
#define OPERATION_LIST "list"   /* PATH DEPTH */
#define OPERATION_MKDIR "mkdir" /* PATH */
#define OPERATION_SYMLINK "symlink" /* PATH TARGET */
#define OPERATION_MOVE "move"       /* SOURCE DESTINATION */
#define OPERATION_REMOVE "remove"   /* PATH */
#define OPERATION_WATCH "watch"     /* PATH [OPTION...]: writes a line for each change, until it is killed */
#define OPERATION_CONNECT "connect" /* PORT: joins its input and output to that TCP port on loopback */
