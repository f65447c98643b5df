# shellcheck shell=bash disable=SC2154,SC2164 # scripts/portability sets the variables, and -e.
# The parts of scripts/portability that give the shaders to DXC, FXC and Tint.

# compile_all COMPILER COMMAND...: gives COMMAND the files that standard input names, on all cores.
# COMMAND prints "taken FILE" or "refused FILE" for each, and explains a refusal in FILE.log.
compile_all() {
    local compiler=$1 files unjudged refused taken file
    shift
    mapfile -t files
    ((${#files[@]})) || fail "wgformer wrote no shader for $compiler."
    : > verdicts.txt
    # Wine can fail to start a process, so files that got no verdict have a second round.
    for _ in 1 2; do
        unjudged=$(printf '%s\n' "${files[@]}" | grep -vFxf <(cut -d ' ' -f 2- verdicts.txt)) || break
        xargs -d '\n' -n 32 -P "$(nproc)" "$@" <<< "$unjudged" | cat >> verdicts.txt ||
            echo "A process of $compiler ended early." >&2
    done

    taken=$(grep -c '^taken ' verdicts.txt || true)
    mapfile -t refused < <(sed -n 's/^refused //p' verdicts.txt | sort)
    for file in "${refused[@]:0:10}"; do
        echo "$file: $(grep -m 1 error: "$file.log" || head -n 1 "$file.log")"
    done
    echo "$compiler: $taken taken, ${#refused[@]} refused"
    ((${#refused[@]} == 0)) || fail "Each refused shader has a .log beside it, in $out."
    ((taken == ${#files[@]})) || fail "$compiler gave no verdict on some of ${#files[@]} shaders."
}

# compile_hlsl dxc|fxc LIBRARY PATTERN: compiles the HLSL files that match, under Wine.
compile_hlsl() {
    local dawn=$work/tools/dawn
    [[ $(uname -m) == x86_64 ]] || fail "This part runs Windows programs, and needs an x86-64 machine."
    ensure_debian wine wine64 gcc-mingw-w64-x86-64-win32
    ensure_dawn "$dawn"
    ensure_wgformer
    x86_64-w64-mingw32-gcc -O1 -Wall -Werror scripts/compilers/hlsl.c -o "$out/hlsl.exe"
    cd "$out"
    "$wgformer" shaders --format hlsl --out shaders

    # Wine has a d3dcompiler_47 of its own; `n` takes Microsoft's. The empty entries keep a new
    # prefix from installing .NET, a browser and desktop menus.
    export WINEDLLOVERRIDES='d3dcompiler_47=n;mscoree,mshtml,winemenubuilder.exe='
    export WINEPREFIX=$work/tools/wine WINEDEBUG=-all
    # Debian's server quits with its last client, just as the next may be connecting. This one stays
    # for ten seconds, unless one is running already.
    mkdir -p "$WINEPREFIX"
    wineserver --persistent=10 > /dev/null 2>&1 || true
    # Processes that start together would each try to create the prefix.
    wine wineboot > wine.log 2>&1 || fail "Wine did not start: $(tail wine.log)"
    find shaders -name "$3" | compile_all "${1^^}" wine hlsl.exe "$1" "Z:$dawn/dist/win32-x64/$2"
}

compile_wgsl() {
    local dawn=$work/tools/dawn program=$PWD/scripts/compilers/tint.mjs
    command -v node > /dev/null || ensure_debian nodejs
    ensure_dawn "$dawn"
    ensure_wgformer
    cd "$out"
    "$wgformer" shaders --format wgsl --out shaders
    find shaders -name '*.wgsl' | compile_all Tint node "$program" "$dawn"
}
