/* Credentials in the text of a file. Line ends, a byte order mark and UTF-16 make no difference. */
#pragma once

#include "base/file.h"

bool holds_private_key(struct bytes content);

/* For a template, where `PASSWORD=changeme` is expected: a well-known form of token, or a private key, that
 * is no placeholder. */
bool holds_real_token(struct bytes content);

/* An evident credential, or a value under a name such as `password` or `_authToken`, in any of the usual
 * syntaxes. An empty value and a reference to a variable do not count. */
bool holds_secret_setting(struct bytes content);

/* These two only ever remove bytes, so a result of the same length is the same text. */
struct bytes text_without_url_credentials(struct arena *arena, struct bytes text);
struct bytes git_config_without_credentials(struct arena *arena, struct bytes config);

/* Whether the byte is white space that is ignored when a secret is read or searched for. */
bool secret_is_blank(char byte);
bool secret_has_utf16_mark(struct bytes content);
