module store
contains
  integer function scan(key)
    integer, intent(in) :: key
    scan = key * 977 ! in scan
  end function
end module

program names
  use store
  print *, scan(command_argument_count()) ! in the program
end program
