// Package sandbox runs a command that can reach only the files a policy names.
//
// Landlock and capabilities apply to the calling thread for good, and Go can
// run no code between fork and exec. So [Prepare] starts this binary again, which
// restricts itself and then becomes the command. Whatever the command starts is
// restricted too, and cannot read the memory or environment of a process outside,
// nor of one from another call of Prepare.
//
// Landlock does not cover:
//   - metadata: a path can be looked up, and if the user owns it, its mode,
//     times and extended attributes can be changed, even when it is hidden;
//   - the network, resource use, and other processes' command lines;
//   - truncating a file by name, before ABI 3 (Linux 6.2);
//   - signals and abstract sockets, before ABI 6 (Linux 6.12);
//   - connecting to a socket by its path, before ABI 9. From then on that needs
//     [Policy.Write].
//
// Under ABI 1 no file can be moved or linked to another directory. Where [ABI]
// is 0 the command runs unrestricted.
package sandbox
