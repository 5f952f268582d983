# Runs each kind of Julia code for a while, by its thread's CPU time. It first does so briefly, to
# have all compiled, and then waits for a line in a task. At the end it compiles one more method,
# and exits from within it.
using Test

const SINK = Ref(0.0)
const SECONDS = Ref(0.0)
const MANY = 160

cpu_seconds() = (now = zeros(Int, 2);
                 ccall(:clock_gettime, Cint, (Cint, Ptr{Int}), 3, now); now[1] + now[2] / 1e9)

macro busy(statement)
    quote
        stop = cpu_seconds() + SECONDS[]
        while true
            $(esc(statement))
            cpu_seconds() < stop || break
        end
    end
end

macro slow_to_expand() Libc.systemsleep(0.1); nothing end

module A
@noinline function work(x) # A.work
    for _ in 1:20_000; x = sqrt(x + 1); end # in A.work
    x
end
@inline function small(x) # A.small
    @inbounds @simd for _ in 1:20_000
        x = sqrt(x + 1) # in A.small
    end
    x
end
struct Root
    x::Float64
    @inline function Root(x::Float64) # one A.Root
        for _ in 1:20_000; x = sqrt(x + 4); end
        new(x)
    end
    @inline function Root(x::Float32) # other A.Root
        for _ in 1:20_000; x = sqrt(x + 5); end
        new(x)
    end
end
@inline function Base.:-(root::Root) # one A.-
    x = root.x
    for _ in 1:20_000; x = sqrt(x + 3); end
    x
end
@inline function Base.:-(root::Root, x) # other A.-
    for _ in 1:20_000; x = sqrt(x + root.x); end
    x
end
import Random: shuffle
@inline function shuffle(root::Root) # A.shuffle
    x = root.x
    for _ in 1:20_000; x = sqrt(x + 6); end
    x
end
module Inner
@noinline function keyed(x; step = 1) # A.Inner.keyed
    for _ in 1:20_000; x = sqrt(x + step); end
    x
end
end
end

module B
@noinline function work(x) # B.work
    for _ in 1:20_000; x = sqrt(x + 2); end
    x
end
@inline function small(x) # B.small
    for _ in 1:20_000; x = sqrt(x + 2); end
    x
end
end

for i in 1:MANY
    @eval @noinline $(Symbol(:many, i))(x) = A.work(x + $i) + 1
end
const MANY_FUNCTIONS = Any[getfield(Main, Symbol(:many, i)) for i in 1:MANY]
const MIXED = Any[isodd(i) ? i : i / 2 for i in 1:10_000]

@noinline namesakes() = @busy SINK[] = A.work(SINK[]) + A.work(Float32(SINK[])) + B.work(SINK[])
@noinline inlining() = @busy SINK[] = A.small(SINK[]) + B.small(SINK[])
@noinline extending() = @busy begin
    one, other = A.Root(SINK[]), Base.invokelatest(A.Root, SINK[])::A.Root
    SINK[] = -one + Base.invokelatest(-, other) + (A.Root(Float32(SINK[])) - 1.0) + A.shuffle(one)
end
@noinline keywords() = @busy SINK[] = A.Inner.keyed(SINK[]; step = 2)
@noinline splatting() = @busy SINK[] = Base.invokelatest(B.work, Any[SINK[]]...)
@noinline dispatching() = @busy for x in MIXED; x * x; end
@noinline parsing() = @busy Meta.parse("f(x) = [x + i for i in 1:10]")
@noinline packaged() = @busy Test.scrub_backtrace(backtrace(), nothing, nothing)
@noinline all_of_many() = for f in MANY_FUNCTIONS, _ in 1:(SECONDS[] > 0 ? 16 : 1); f(1.0); end
@noinline in_async() = @busy SINK[] = A.work(SINK[])
@noinline in_spawn() = @busy SINK[] = A.work(SINK[])
@noinline in_threads() = @busy SINK[] = A.work(SINK[])

@noinline function at_safepoints(is_there, is_done)
    while !is_done[]
        is_there[] = true
        SINK[] = A.work(SINK[])
        GC.safepoint()
    end
end

function collecting()
    is_there, is_done = Threads.Atomic{Bool}(false), Threads.Atomic{Bool}(false)
    Threads.@threads :static for i in 1:2
        if i == 1
            at_safepoints(is_there, is_done)
        else
            while !is_there[]
                GC.safepoint()
            end
            GC.gc()
            is_done[] = true
        end
    end
end

function run_all()
    namesakes(); inlining(); keywords(); splatting(); dispatching(); parsing(); packaged()
    extending(); extending(); all_of_many()
    wait(@async in_async())
    wait(Threads.@spawn in_spawn())
    Threads.@threads for _ in 1:2
        in_threads() # in the loop
    end
    collecting()
end

@noinline await_line() = (readline(); nothing) # waits

run_all()
wait(@async (println("ready"); flush(stdout); await_line()))
SECONDS[] = 0.08
run_all() # interpreted
let stop = Ref(0.0)
    stop[] = cpu_seconds() + SECONDS[]
    while cpu_seconds() < stop[]
        SINK[] = B.small(SINK[]) # compiled at the top
    end
end
@time namesakes() # timed
seconds = @elapsed keywords() # assigned
@slow_to_expand # expanded
SECONDS[] = 0.03
Base.@sync namesakes() # synchronised
@noinline await_last_line() = (readline(); nothing)
await_last_line()
@eval @noinline last_of_all() = (@busy SINK[] = A.small(SINK[]); ccall(:_exit, Cvoid, (Cint,), 7))
last_of_all()
