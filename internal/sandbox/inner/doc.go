// Package inner is the sandbox's first act inside a new process. It imports
// so little that it runs before the rest of the binary is initialised, which
// more than halves the cost of confining a command.
package inner
