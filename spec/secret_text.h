/* Recognises credentials in text, and strips them from git's files. In a file's content, line endings, a byte
 * order mark and UTF-16 make no difference. */
#pragma once

#include "base/file.h"

/* Whether the text holds a private key, a URL with a password, or a token in a well-known issuer's format. */
bool looks_like_credential(const char *value);

bool holds_private_key(struct bytes content);

/* Whether a template such as .env.example holds a private key or a well-known kind of token. Placeholders
 * such as `PASSWORD=changeme` are expected there, and do not count. */
bool holds_real_token(struct bytes content);

/* Whether the file holds an evident credential, or assigns a value to a name such as `password` or
 * `_authToken`, in any of the usual syntaxes. An empty value and a reference to a variable do not count. */
bool holds_secret_setting(struct bytes content);

/* Both functions only remove bytes, so a result of the same length means that there was no credential. */
struct bytes text_without_url_credentials(struct arena *arena, struct bytes text);
struct bytes git_config_without_credentials(struct arena *arena, struct bytes config);

/* Whether the byte is white space that is ignored when a secret is read or searched for. */
bool secret_is_blank(char byte);
bool secret_has_utf16_mark(struct bytes content);
