# Functions with known numbers of calls. It evaluates each line of its input, and prints the result.
module Shop

fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)

const sink = Ref(0)
touch(x) = sink[] += x
untyped = 1

@noinline keyword(x; k = 1) = touch(x + k)
@noinline dispatched(x; k = untyped) = touch(x + k)
@noinline optional(x, y = 2) = touch(x + y)
@noinline defaulted(x, y = untyped) = touch(x + y)
mutable struct Basket
    size
    @noinline Basket(x, y = untyped) = new(touch(x + y))
end
@inline vanishes(x) = touch(x)

function arguments(n)
    for i in 1:n
        keyword(i); keyword(i; k = 2); dispatched(i); optional(i); optional(i, 1); vanishes(i)
        defaulted(i); Basket(i)
    end
end

# It compiles to a jump table, whose cases fall into one another.
@noinline function choose(x)
    x == 0 && @goto zero
    x == 1 && @goto one
    x == 2 && @goto two
    x == 3 && @goto three
    x == 4 && @goto four
    return 0                    # OTHER
    @label zero; Base.donotdelete(:zero); x = 3x + 1
    @label one; Base.donotdelete(:one); x = xor(x, 6)
    @label two; Base.donotdelete(:two); x = x * x
    @label three; Base.donotdelete(:three); x = x + 1
    @label four; Base.donotdelete(:four); return x
end

@noinline function total(n)
    sum = 0
    for i in 1:n
        sum += choose(i % 7)    # LOOP
    end
    return sum                  # END
end

@noinline risky(i) = isodd(i) ? error("odd") : touch(i)
fails(i) = try risky(i); false catch; true end
failures(n) = count(fails, 1:n)

# Each task ends with no further timed call, and stays allocated.
const ended = Task[]
failing_tasks(n) = count(i -> fetch(last(push!(ended, @async fails(i)))), 1:n)

@noinline endless(n) = endless(n + 1) + touch(n)
overflows() = try Base.invokelatest(endless, 0) catch problem; problem isa StackOverflowError end

# One specialisation calls another.
@noinline layered(x) = x isa Int ? layered(Float64(x)) : (Libc.systemsleep(x / 1000); nothing)

# Each call gives up its thread, and may go on in another.
@noinline function nap(i)
    began = time_ns()
    foreach(_ -> (sleep(0.001 * (i % 5)); yield()), 1:3)
    return time_ns() - began
end

# The nanoseconds that the calls took, by a stopwatch inside them and by one around them.
function naps(tasks, each)
    inside, around = Threads.Atomic{UInt64}(0), Threads.Atomic{UInt64}(0)
    timed(first) = for i in first:first + each - 1
        began = time_ns()
        Threads.atomic_add!(inside, nap(i))
        Threads.atomic_add!(around, time_ns() - began)
    end
    foreach(wait, Task[Threads.@spawn timed(task) for task in 1:tasks])
    return string(inside[]) * " " * string(around[])
end

# Keeps all threads but one in fib and the collector, and fails if fib is ever wrong.
const busy = Threads.Atomic{Bool}(false)
function churn()
    busy[] = true
    errormonitor(Threads.@spawn while busy[]
        fib(15 + sink[] * 0) == 610 && total(70) == total(70) || exit(3)
        Base.inferencebarrier(zeros(1000))
        yield()
    end)
    return true
end

const polling = Threads.Atomic{Bool}(false)
@noinline function poll(rounds)
    while polling[]
        GC.safepoint()
        rounds += 1
    end
    return rounds
end

function start_on(work, thread)
    task = Task(work)
    ccall(:jl_set_task_tid, Cint, (Any, Cint), task, thread)
    return schedule(task)
end

# Begins a collection that cannot end until there is more input, since this thread reaches no
# safepoint. Prints the id of a thread that sleeps at one in `poll` meanwhile.
function stall()
    tid, is_due = Threads.Atomic{Cint}(0), Threads.Atomic{Bool}(false)
    input = Cint[0, 1] # a pollfd
    polling[] = true
    poller = start_on(() -> (tid[] = ccall(:gettid, Cint, ()); poll(0)), 1)
    collector = start_on(() -> (while !is_due[] GC.safepoint() end; GC.gc(false)), 2)
    while tid[] == 0 sleep(0.001) end
    println(tid[])
    is_due[] = true
    while ccall(:poll, Cint, (Ptr{Cint}, Culong, Cint), input, 1, -1) != 1 end
    wait(collector)
    polling[] = false
    return fetch(poller) >= 0
end

end

println("ready")
for line in eachline(stdin)
    println(eval(Meta.parse(line)))
end
