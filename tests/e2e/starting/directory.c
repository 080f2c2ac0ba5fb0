/* An NSS plugin that knows one user and one group, and notes each program that loads it. */
#define _GNU_SOURCE
#include <errno.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

enum { ID = 50000 };

__attribute__((constructor)) static void note_program(void) {
  FILE *log = fopen("/tmp/loaded-by", "a");
  if (log) {
    fprintf(log, "%s\n", program_invocation_name);
    fclose(log);
  }
}

int _nss_directory_getpwuid_r(uid_t id, struct passwd *user, char *space, size_t size, int *error) {
  *user = (struct passwd){"remote", "x", ID, ID, "", "/home/remote", "/bin/sh"};
  return id == ID ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}

int _nss_directory_getpwnam_r(char *name, struct passwd *user, char *space, size_t size, int *error) {
  return _nss_directory_getpwuid_r(strcmp(name, "remote") ? 0 : ID, user, space, size, error);
}

int _nss_directory_getgrgid_r(gid_t id, struct group *group, char *space, size_t size, int *error) {
  static char *members[] = {"remote", NULL};
  *group = (struct group){"remotes", "x", ID, members};
  return id == ID ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}

int _nss_directory_getgrnam_r(char *name, struct group *group, char *space, size_t size, int *error) {
  return _nss_directory_getgrgid_r(strcmp(name, "remotes") ? 0 : ID, group, space, size, error);
}
