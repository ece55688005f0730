#include "base/os_process.h"
#include "base/windows/win32.h"

#include <errno.h>
#include <stdlib.h>

enum { PIPE_BUFFER = 1 << 20 };

struct om_process {
    HANDLE process, job, pipe, done; // each NULL while there is none
};

// Windows' own program for calling a function of a library, where ours is not installed.
static om_paths rundll_command(om_ctx *ctx, const char *library) {
    om_paths command = {0};
    wchar_t folder[MAX_PATH];
    if (library && GetSystemDirectoryW(folder, MAX_PATH)) {
        OM_PUSH(ctx, command,
                om_format(ctx, "%s\\rundll32.exe", (char *)om_own(ctx, om_narrow(folder))));
        OM_PUSH(ctx, command, om_format(ctx, "\"%s\",onnxmend_worker", library));
    }
    return command;
}

om_commands om_worker_commands(om_ctx *ctx) {
    const char *library = om_os_own_library(ctx);
    om_commands commands = {0};
    OM_PUSH(ctx, commands, om_program_command(ctx, library));
    OM_PUSH(ctx, commands, rundll_command(ctx, library));
    return commands;
}

// Returns its exit code. A process that is already dying keeps its own.
static DWORD reap(om_process *process) {
    DWORD code = 0;
    if (process->process) {
        TerminateProcess(process->process, 1);
        WaitForSingleObject(process->process, INFINITE);
        GetExitCodeProcess(process->process, &code);
    }
    HANDLE handles[] = {process->process, process->job, process->pipe, process->done};
    for (size_t i = 0; i < OM_COUNT(handles); i++)
        if (handles[i])
            CloseHandle(handles[i]);
    *process = (om_process){0};
    return code;
}

static void release(void *process) {
    reap(process);
}

// Only a named pipe can be waited on with a time limit. Returns the worker's end.
static HANDLE connect_pipe(om_process *process, const wchar_t *name) {
    HANDLE ours = CreateNamedPipeW(
        name, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
        PIPE_REJECT_REMOTE_CLIENTS, 1, PIPE_BUFFER, PIPE_BUFFER, 0, NULL);
    if (ours == INVALID_HANDLE_VALUE)
        return ours;
    process->pipe = ours;
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    return CreateFileW(name, GENERIC_READ | GENERIC_WRITE, 0, &inherited, OPEN_EXISTING, 0, NULL);
}

static bool launch(om_process *process, wchar_t *line, HANDLE theirs, STARTUPINFOEXW *start) {
    start->StartupInfo =
        (STARTUPINFOW){.cb = sizeof *start, .dwFlags = STARTF_USESTDHANDLES, .hStdInput = theirs};
    PROCESS_INFORMATION started;
    if (!UpdateProcThreadAttribute(start->lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                   &theirs, sizeof theirs, NULL, NULL) ||
        !CreateProcessW(NULL, line, NULL, NULL, TRUE,
                        EXTENDED_STARTUPINFO_PRESENT | DETACHED_PROCESS, NULL, NULL,
                        &start->StartupInfo, &started))
        return false;
    CloseHandle(started.hThread);
    process->process = started.hProcess;
    // The job's handle closes when we end, however that comes, and takes the worker with it.
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    process->job = CreateJobObjectW(NULL, NULL);
    SetInformationJobObject(process->job, JobObjectExtendedLimitInformation, &limits,
                            sizeof limits);
    AssignProcessToJobObject(process->job, process->process);
    return true;
}

om_process *om_process_start(om_ctx *ctx, om_paths command) {
    om_process *process = OM_NEW(ctx, om_process);
    om_defer(ctx, release, process);
    wchar_t *line =
        om_own(ctx, om_wide(om_format(ctx, "\"%s\" %s", command.items[0], command.items[1])));
    const wchar_t *name = om_own(ctx, om_wide(om_format(ctx, "\\\\.\\pipe\\onnxmend-%lu-%p",
                                                        GetCurrentProcessId(), (void *)process)));
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    STARTUPINFOEXW start = {.lpAttributeList = om_alloc(ctx, size, 1)};
    if (!InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size)) {
        om_last_error();
        return NULL;
    }
    process->done = CreateEventW(NULL, TRUE, FALSE, NULL);
    HANDLE theirs = process->done ? connect_pipe(process, name) : INVALID_HANDLE_VALUE;
    int error = theirs != INVALID_HANDLE_VALUE && launch(process, line, theirs, &start)
                    ? 0
                    : om_last_error();
    DeleteProcThreadAttributeList(start.lpAttributeList);
    if (theirs != INVALID_HANDLE_VALUE)
        CloseHandle(theirs);
    errno = error;
    return error ? NULL : process;
}

static int64_t await(om_process *process, BOOL is_done, OVERLAPPED *transfer, double seconds) {
    if (!is_done && GetLastError() != ERROR_IO_PENDING)
        return -1;
    if (!is_done && WaitForSingleObject(process->done, (DWORD)(seconds * 1000) + 1) == WAIT_TIMEOUT)
        CancelIoEx(process->pipe, transfer);
    DWORD moved = 0;
    bool whole = GetOverlappedResult(process->pipe, transfer, &moved, TRUE);
    return whole || GetLastError() == ERROR_OPERATION_ABORTED ? (int64_t)moved : -1;
}

int64_t om_process_send(om_process *process, const void *bytes, size_t size, double seconds) {
    // A cancelled write does not say how much of it went. So a write gets the time that it needs:
    // the worker does nothing but read until it has the whole request.
    const double PATIENCE = 60;
    (void)seconds;
    OVERLAPPED transfer = {.hEvent = process->done};
    BOOL is_done = WriteFile(process->pipe, bytes, size < PIPE_BUFFER ? (DWORD)size : PIPE_BUFFER,
                             NULL, &transfer);
    int64_t moved = await(process, is_done, &transfer, PATIENCE);
    return moved ? moved : -1;
}

int64_t om_process_receive(om_process *process, void *buffer, size_t size, double seconds) {
    OVERLAPPED transfer = {.hEvent = process->done};
    BOOL is_done = ReadFile(process->pipe, buffer, size < PIPE_BUFFER ? (DWORD)size : PIPE_BUFFER,
                            NULL, &transfer);
    return await(process, is_done, &transfer, seconds);
}

const char *om_process_end(om_process *process, om_ctx *ctx) {
    DWORD code = reap(process);
    return om_format(ctx, code >= 0x80000000 ? "exception 0x%lX" : "exit status %lu", code);
}

int om_worker_settle(const char *variable) {
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    SetEnvironmentVariableA(variable, "1");
    return om_sys_open("-", true);
}

bool om_worker_enter(om_ctx *ctx, const char *folder) {
    // A working folder cannot have a long path. Only old runtimes need it, so go on without.
    SetCurrentDirectoryW(om_os_native_path(ctx, folder));
    return true;
}
