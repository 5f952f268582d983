module grid
contains
  subroutine relax(total)
    real :: total
    !$omp parallel reduction(+:total)
    total = total + 1
    !$omp end parallel
  end subroutine
end module

program solver
  use grid
  real :: total = 0
  call relax(total)
  !$omp parallel reduction(+:total)
  total = total + 2
  !$omp end parallel
  print *, total
end program
