# At a first line of input it runs each case, and prints the bytes that Julia counted for it, and
# then the names of some types that it allocated. At a second it allocates on all threads, until
# its input ends.
module Store
mutable struct Node{T}
    value::T
end
end
mutable struct Large
    words::NTuple{400,Int}
    Large() = new()
end
mutable struct Holder{T}
    Holder{T}() where {T} = new()
end

const KEPT = Ref{Any}()
@noinline keep(@nospecialize x) = (KEPT[] = x; nothing)

@noinline objects() = for i in 1:3000
    keep(Store.Node(i))  # the line of the objects
end
@noinline boxes() = for i in 1:3000
    keep(i + 1000); keep(i / 2)
end
@noinline large_objects() = for _ in 1:100
    keep(Large())
end
@noinline small_arrays() = for n in 1:250
    keep(Vector{Float32}(undef, 2n)); keep(Matrix{Int16}(undef, n, 2))
end
@noinline large_arrays() = for n in 1:50
    keep(Vector{UInt16}(undef, 5000n))
end
@noinline grown_arrays() = for _ in 1:3
    array = Int32[]
    for i in 1:100_000
        push!(array, i)
    end
    keep(array)
end
@noinline strings() = for n in 1:400
    keep(repeat('x', 13n))
end
@noinline grown_strings() = for _ in 1:3
    text = IOBuffer()
    for _ in 1:20_000
        write(text, "0123456789")
    end
    keep(String(take!(text)))
end
@noinline big_integers() = for n in 1:500
    keep(big(n) << n + 1)
end
@noinline weak_references() = for _ in 1:500
    keep(WeakRef(KEPT))
end

# A finalizer runs inside the allocation that starts a collection.
@noinline finalize_node(_) = keep(Vector{UInt32}(undef, 10_000))
@noinline function finalized()
    for i in 1:100
        keep(finalizer(finalize_node, Store.Node(i / 2)))
    end
    for _ in 1:10
        keep(Vector{Int8}(undef, 20_000_000))
    end
    GC.gc(false)
end

# Its frames take several pages.
@noinline descend(n) = n > 0 ? (descend(n - 1); keep(n)) : keep(Vector{UInt64}(undef, 50_000))
@noinline task_body() = for _ in 1:5
    descend(300); yield()
end
@noinline tasks() = foreach(wait, [Threads.@spawn task_body() for _ in 1:8])

const PARAMETERS = Any[
    Tuple{}, NTuple{4,Int}, Tuple{String,Int,Int,Int,Int}, typeof((a = 1, b = "")), Vector, Tuple,
    Union{Nothing,Int,String}, Union{}, Type{Int}, Vector{<:Real}, Dict{String}, Array{Int,3},
    ComplexF64, BitVector, :name, true, -7, typeof(sin), typeof(keep), Base.RefValue{Symbol},
    Base.Iterators.Take{UnitRange{Int}}, typeof(let x = KEPT; () -> x end), Matrix{BigInt}]
const HOLDERS = Any[Holder{parameter} for parameter in PARAMETERS]
@noinline named_types() = for type in HOLDERS
    keep(ccall(:jl_new_struct_uninit, Any, (Any,), type))
end

const CASES = Any[objects, boxes, large_objects, small_arrays, large_arrays, grown_arrays, strings,
                  grown_strings, big_integers, weak_references, named_types, finalized, tasks]
const COUNTS = zeros(Int, length(CASES))
run_cases() = for (i, case) in enumerate(CASES)
    COUNTS[i] = @allocated case()
end

function churn(stop)
    while !stop[]
        objects(); small_arrays(); yield()
    end
end

# These two need nothing compiled when they are first called.
const INPUT = Cint[0, 1]  # a pollfd
await() = while ccall(:getchar, Cint, ()) < 0
    ccall(:feof, Cint, (Ptr{Cvoid},), unsafe_load(cglobal(:stdin, Ptr{Cvoid}))) == 0 || exit(1)
    ccall(:poll, Cint, (Ptr{Cint}, Culong, Cint), INPUT, 1, -1)
end
say(line::String) = ccall(:dprintf, Cint, (Cint, Cstring, Cstring...), 1, "%s\n", line)
@noinline counts() = join(["$(nameof(CASES[i]))=$(COUNTS[i])" for i in eachindex(CASES)], " ")

function main()
    run_cases()
    counts()
    type_names = join(map(string, HOLDERS), ";")
    GC.gc()
    say("ready")
    await()
    run_cases()
    say(counts())
    say(type_names)
    await()
    stop = Threads.Atomic{Bool}(false)
    workers = [Threads.@spawn churn(stop) for _ in 1:6]
    say("ready")
    read(stdin)
    stop[] = true
    foreach(wait, workers)
end
main()
