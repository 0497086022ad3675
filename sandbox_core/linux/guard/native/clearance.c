/* Whether a path lies in a cleared folder and has only ordinary names below it. */
#include "guard.h"

#include <stdlib.h>
#include <string.h>

static int compare(const void *text, const void *item) { return strcmp(text, *(const char *const *)item); }

static bool has(const struct strings *sorted, const char *text) {
    return sorted->count && bsearch(text, sorted->items, sorted->count, sizeof *sorted->items, compare);
}

static const struct root *deepest_root(const struct clearance *clearance, const char *path) {
    const struct root *found = NULL;
    size_t longest = 0;
    for (const struct root *root = clearance->roots; root < clearance->roots + clearance->count; root++) {
        size_t length = strlen(root->inside);
        if (length > longest && !strncmp(path, root->inside, length) && path[length] == '/') {
            found = root;
            longest = length;
        }
    }
    return found;
}

static bool could_match(const struct strings *globs, const char *folded) {
    for (size_t index = 0; index + 1 < globs->count; index += 2) {
        const char *head = globs->items[index];
        size_t length = strlen(head);
        if (!strncmp(folded, head, length) && strstr(folded + length - 1, globs->items[index + 1]))
            return true;
    }
    return false;
}

/* `rest` starts with a slash. Only Python knows how to fold what is not ASCII. */
static bool is_ordinary(const struct rules *rules, const struct root *root, const char *rest) {
    char folded[PATH_MAX + 1];
    char *end = stpcpy(folded, root->folded);
    while (*rest++) {
        *end++ = '/';
        const char *name = end;
        for (; *rest && *rest != '/'; rest++) {
            if ((unsigned char)*rest < ' ' || (unsigned char)*rest > '~')
                return false;
            *end++ = *rest >= 'A' && *rest <= 'Z' ? (char)(*rest - 'A' + 'a') : *rest;
        }
        *end = '\0';
        /* Besides "." and "..": some volumes drop a final dot. */
        if (end == name || end[-1] == '.' || has(&rules->names, name) || has(&rules->anchors, folded))
            return false;
    }
    if (has(&rules->passages, folded))
        return false;
    strcpy(end, "/");
    return !could_match(&rules->globs, folded);
}

bool sandgate_on_host(const struct clearance *clearance, const char *path, char host[PATH_MAX]) {
    const struct root *root = deepest_root(clearance, path);
    if (!root)
        return false;
    const char *rest = path + strlen(root->inside);
    size_t room = strlen(rest) < PATH_MAX ? PATH_MAX - strlen(rest) : 0;
    if (strlen(root->host) >= room || strlen(root->folded) >= room ||
        !is_ordinary(clearance->rules, root, rest))
        return false;
    strcpy(stpcpy(host, root->host), rest);
    return true;
}
