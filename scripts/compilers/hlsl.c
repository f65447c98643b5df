// A Windows program that compiles HLSL with one of Microsoft's compilers, with wgpu's flags.
//
//     hlsl.exe dxc|fxc LIBRARY FILE...
//
// It prints "taken FILE" or "refused FILE" for each, and puts a refusal's messages in FILE.log.

#define COBJMACROS
#include <windows.h>

#include <d3dcompiler.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// MinGW has no dxcapi.h. These are the parts of it that are used, each table up to its last
// method of interest.
typedef struct {
    const void *bytes;
    SIZE_T size;
    UINT encoding;
} DxcBuffer;

typedef struct DxcResult {
    const struct {
        IUnknownVtbl unknown;
        HRESULT(WINAPI *GetStatus)(struct DxcResult *, HRESULT *status);
        HRESULT(WINAPI *GetResult)(struct DxcResult *, ID3DBlob **code);
        HRESULT(WINAPI *GetErrorBuffer)(struct DxcResult *, ID3DBlob **messages);
    } *methods;
} DxcResult;

typedef struct DxcCompiler3 {
    const struct {
        IUnknownVtbl unknown;
        HRESULT(WINAPI *Compile)(struct DxcCompiler3 *, const DxcBuffer *source, LPCWSTR *flags,
                                 UINT32 flag_count, void *includes, REFIID, DxcResult **result);
    } *methods;
} DxcCompiler3;

typedef HRESULT(WINAPI *DxcCreateInstance)(REFCLSID, REFIID, DxcCompiler3 **compiler);

static const GUID CLSID_DxcCompiler = {
    0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID IID_IDxcCompiler3 = {
    0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID IID_IDxcResult = {
    0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static void require(BOOL condition, const char *action, const char *subject) {
    if (condition) return;
    fprintf(stderr, "hlsl.exe cannot %s %s (error %lu)\n", action, subject, GetLastError());
    exit(2);
}

static void *find_function(HMODULE library, const char *name) {
    void *function = (void *)GetProcAddress(library, name);
    require(function != NULL, "find", name);
    return function;
}

static BOOL dxc_takes(HMODULE library, const char *source, ID3DBlob **messages) {
    static DxcCompiler3 *compiler;
    if (!compiler) {
        DxcCreateInstance create = find_function(library, "DxcCreateInstance");
        require(SUCCEEDED(create(&CLSID_DxcCompiler, &IID_IDxcCompiler3, &compiler)), "start", "DXC");
    }
    // Shader model 6.2 is the first with f16.
    LPCWSTR flags[] = {
        L"-T", L"cs_6_2", L"-enable-16bit-types", L"-E", L"main", L"-HV", L"2018", L"-Ges",
        L"-no-warnings",
    };
    DxcBuffer buffer = {source, strlen(source), CP_UTF8};
    DxcResult *result;
    HRESULT status = compiler->methods->Compile(compiler, &buffer, flags, ARRAYSIZE(flags), NULL,
                                                &IID_IDxcResult, &result);
    require(SUCCEEDED(status), "call", "DXC");
    result->methods->GetStatus(result, &status);
    result->methods->GetErrorBuffer(result, messages);
    IUnknown_Release((IUnknown *)result);
    return SUCCEEDED(status);
}

static BOOL fxc_takes(HMODULE library, const char *source, ID3DBlob **messages) {
    pD3DCompile compile = find_function(library, "D3DCompile");
    ID3DBlob *code = NULL;
    HRESULT status = compile(source, strlen(source), "hlsl", NULL, NULL, "main", "cs_5_1",
                             D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, messages);
    if (code) ID3D10Blob_Release(code);
    return SUCCEEDED(status);
}

static char *read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    require(file != NULL, "open", path);
    size_t size = _filelength(_fileno(file));
    char *text = calloc(size + 1, 1);
    require(text && fread(text, 1, size, file) == size, "read", path);
    fclose(file);
    return text;
}

static void write_log(const char *shader_path, ID3DBlob *messages) {
    char path[MAX_PATH];
    snprintf(path, sizeof path, "%s.log", shader_path);
    FILE *log = fopen(path, "wb");
    require(log != NULL, "write", path);
    if (messages) {
        int size = ID3D10Blob_GetBufferSize(messages);
        fprintf(log, "%.*s", size, (const char *)ID3D10Blob_GetBufferPointer(messages));
    }
    fclose(log);
}

int main(int count, char **arguments) {
    if (count < 3 || (strcmp(arguments[1], "dxc") && strcmp(arguments[1], "fxc"))) {
        fputs("usage: hlsl.exe dxc|fxc LIBRARY FILE...\n", stderr);
        return 2;
    }
    BOOL is_dxc = strcmp(arguments[1], "dxc") == 0;
    HMODULE library = LoadLibraryA(arguments[2]);
    require(library != NULL, "load", arguments[2]);
    // A shell script reads the lines, so they must not end in a carriage return.
    _setmode(_fileno(stdout), _O_BINARY);

    for (int index = 3; index < count; index++) {
        char *source = read_text(arguments[index]);
        ID3DBlob *messages = NULL;
        BOOL taken = (is_dxc ? dxc_takes : fxc_takes)(library, source, &messages);
        if (!taken) write_log(arguments[index], messages);
        printf("%s %s\n", taken ? "taken" : "refused", arguments[index]);
        fflush(stdout);
        if (messages) ID3D10Blob_Release(messages);
        free(source);
    }
    return 0;
}
