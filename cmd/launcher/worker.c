#include "cmd/launcher/worker.h"

#include "base/fd.h"
#include "base/log.h"
#include "cmd/launcher/warden.h"
#include "libcontainer-c/session/revival.h"

#include <unistd.h>

static int answer(struct worker *worker)
{
    session_record_list records;

    switch (worker->request->asked.kind) {
    case API_CREATE:
        return worker_create(worker);
    case API_LIST:
        return worker_list_own(worker, &records) &&
                       parked_list(worker->arena, worker->message.caller.key.tenant, &records,
                                   &worker->message.answer.error)
                   ? worker_write(worker, &session_record_list_schema, &records)
                   : -1;
    case API_TEMPLATE:
        return worker_template(worker);
    case API_UPLOAD:
        return worker_upload(worker);
    case API_REVIVE:
        return worker_revive(worker);
    case API_SNAPSHOTS:
        return worker_list_snapshots(worker);
    case API_OPEN_LINK:
        return worker_open_link(worker);
    default:
        return worker_open(worker);
    }
}

void worker_main(const struct launcher *launcher, const struct client_request *request, int channel)
{
    struct arena arena = {0};
    struct worker worker = {&arena, launcher, request, {{.kind = ANSWER_FAILED}, request->caller}};
    struct api_answer *result = &worker.message.answer;
    OWNED_FD file = leave_launcher(channel, request->task, &result->error) ? answer(&worker) : -1;

    if (file >= 0)
        result->kind = ANSWER_DONE;
    if (result->kind == ANSWER_FAILED)
        log_error("%s", result->error.message);
    service_send(channel, &worker.message, sizeof worker.message, file);
    _exit(0);
}
